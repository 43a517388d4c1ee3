/* Which version of the project a run is of, so that parts of two never pass as one run. */
#pragma once

#include "base/json.h"
#include "orchestrator/project/task.h"

/* Cordon cannot see which files a command reads, so it goes by their names. Sources are the kinds
 * of file that tests read and seldom write: code, libraries, build files, settings and arrays. */
typedef enum { FILE_C_SOURCE, FILE_OTHER_SOURCE, FILE_OTHER, FILE_KIND_COUNT } FileKind;
FileKind origin_kind_of(const char *path);

/* The files that the task is known to read: its manifest, kernels, golden and scripts, and the
 * headers that those include. Maps each path to a digest of its content. */
GTree *origin_list_files(const Task *task, const char *root);

/* Adds to a split (project/shard.h):
 *
 *   sources  a digest of the Tasks' manifests, kernels, goldens and scripts, and of the project's
 *            headers that those include; and of the sources with uncommitted edits
 *   commit   the HEAD of the git repository that holds `root`, if there is one
 *
 * A split that has them already is refused unless they are the same, and so is `earlier`, which may
 * be NULL. */
bool origin_stamp(json_t *split, const json_t *earlier, const char *root, const GPtrArray *tasks,
                  GError **error);
