/* The project's compilation database: the compile_commands.json that CMake, Meson or Bear writes,
 * with the command by which the project's own build compiles each source. */
#pragma once

#include "base/json.h"

typedef struct CompileCommands CompileCommands;

/* Reads a database, or shares the last one read if the file is unchanged. Any thread may call it.
 * `shown` is the path for messages. */
CompileCommands *compile_commands_load(const char *path, const char *shown, GError **error);
void compile_commands_unref(CompileCommands *commands);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CompileCommands, compile_commands_unref)

/* Returns a source's options, as platforms/toolchain.h describes them for `source_options`. A file
 * that is not listed, such as a header, gets those of the nearest listed source of its language, or
 * none if there is no such source. Adds the files that the options came from to `inputs`. */
json_t *compile_commands_options(const CompileCommands *commands, const char *root,
                                 const char *source, GStrvBuilder *inputs, GError **error);
