/* The things that `cordon-runner MODE [ARGUMENT]` can be. Each talks to cordon on `channel`. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/channel.h"

/* Starts one child at a time, and sees to it that none of its descendants outlives it. */
void supervisor_main(Channel *channel, const char *unused);

/* Answers compile requests from the cache, or by compiling. */
void compile_main(Channel *channel, const char *cache_directory);

/* Makes one task's inputs and wanted outputs. */
void golden_main(Channel *channel, const char *unused);

/* Opens a device, then does one attempt or probe on it. */
void device_main(Channel *channel, const char *platform_name);

/* Does one attempt without opening the device: the kernels run in a process of
 * `device_worker_main`. */
void checker_main(Channel *channel, const char *platform_name);
void device_worker_main(Channel *channel, const char *platform_name);

/* Lists the devices, holds the driver open and answers questions about their health. */
void monitor_main(Channel *channel, const char *platform_name);

/* Lists the devices as the device monitor does, and ends. The device monitor starts it to try a
 * mask. */
void list_main(Channel *channel, const char *platform_name);

/* Opens a device, then measures it as `cordon health` asks. */
void gauge_main(Channel *channel, const char *platform_name);

char *runner_module_path(const char *platform_name);

/* NULL, with the result set, when this installation lacks the module. */
const Platform *runner_load_platform(const char *name, Result *result);

/* For a process that has a driver open, whose exit handlers undo slowly what the kernel is about to
 * undo anyway. */
G_NORETURN void runner_exit_quickly(void);
