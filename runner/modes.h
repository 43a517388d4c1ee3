/* The modes of `cordon-runner MODE [ARGUMENT]`. Each talks to cordon on `channel`. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/channel.h"

/* Starts one child at a time, and sees to it that none of its descendants outlives it. */
void supervisor_main(Channel *channel, const char *unused);

/* Answers compile requests from the cache, or by compiling. */
void compile_main(Channel *channel, const char *cache_directory);

/* Makes one task's inputs and wanted outputs. */
void golden_main(Channel *channel, const char *unused);

/* Stands in for a fork of a Python fork server, so that the fork is supervised like any child. */
void fork_main(Channel *channel, const char *unused);

/* Opens a device, then does an attempt or a probe on it, and further ones if it may stay. */
void device_main(Channel *channel, const char *platform_name);

/* A checker does one attempt at a candidate without opening the device. It holds the wanted
 * outputs, while the candidate's code runs in a device worker that it starts. */
void checker_main(Channel *channel, const char *platform_name);
void device_worker_main(Channel *channel, const char *platform_name);

/* Does one attempt at a Python candidate, with forks of a Python fork server. */
void python_checker_main(Channel *channel, const char *unused);

/* Lists the devices, holds the driver open and answers questions about their health. */
void monitor_main(Channel *channel, const char *platform_name);

/* Lists the devices and exits. The device monitor starts it to see what a mask selects. */
void list_main(Channel *channel, const char *platform_name);

/* Opens a device, then measures it as `cordon health` asks. */
void device_benchmark_main(Channel *channel, const char *platform_name);

char *runner_module_path(const char *platform_name);

/* NULL, with the result set, when this installation lacks the module. */
const Platform *runner_load_platform(const char *name, Result *result);

/* Exits without running exit handlers. A driver's handlers take long to release what the operating
 * system is about to release anyway. */
G_NORETURN void runner_exit_quickly(void);
