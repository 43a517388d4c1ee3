/* The threads of one block. Each runs until it has to wait, and only then needs a stack of its own:
 * one that never waits hands its stack to the next. */
#pragma once

#include "platforms/sim/run/state.h"

/* The most threads, of all blocks, that can wait at once. Each takes two of a process's mappings.
 */
enum { MAX_WAITING_THREADS = 24 * 1024 };

/* Chooses the order of the threads for the blocks to come, of the size cordon_sim_block_size. */
void block_begin_launch(CordonSimKernel kernel, bool is_downwards);

void block_init(Block *block, CordonSimIndex index);

/* Returns true when its threads have ended, and false when they seem to wait for another block. */
bool block_run(Block *block);

/* The work has ended in the middle of a block: takes back the stacks of its threads. */
void block_abandon(void);

/* The running thread. */
Thread *block_self(void);

/* Lets other threads run until this one has been put in the block's `ready` queue. Any
 * pending race has been settled. */
void block_wait(void);

/* Makes a waiting thread the subject of the next finding. */
void block_blame(Thread *thread);

/* The running thread reads what another may change, and gives way if it keeps doing so in vain. */
void block_poll(void);
void block_note_progress(void);

/* warp.c */

/* Lets the lanes go on that no longer have anyone to wait for. */
void warp_release(Warp *warp);
/* No thread can run: lets one group of lanes go on that named no mask. False if there is none. */
bool warp_release_unmasked(Warp *warp);
/* No thread can run, nor ever will: reports a lane of this warp, if one waits. */
void warp_report_deadlock(Warp *warp);
/* Waits for the lanes that execute the same instruction, as those of an AMD wave do. */
void warp_keep_step(const void *pc);
