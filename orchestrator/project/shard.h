/* Splits the selected tasks into shards, for --shard and `cordon submit`. The split depends only on
 * the project and the options, never on the host or its history, so machines that do not talk to
 * each other agree on it. */
#pragma once

#include "orchestrator/project/selection.h"

/* Removes the selected tasks of other shards, and gives the split:
 *
 *   count     of shards
 *   tasks     [name, platform, shard] for each selected task of the whole selection
 *   digest    of those, their cases and the seed: equal for shards that belong together
 *   has_work  whether any of them is not skipped
 *   left      in a split file only: the tasks that an earlier try did not finish
 *   absent    rows of `tasks` for this shard that a suite does not hold on this host
 *
 * Shard 0 keeps every selected task, and lowers the count until no shard is empty. Without a count
 * nothing is done, and the split is NULL. */
bool shard_apply(const Selection *selection, uint64_t seed, GPtrArray *selected_tasks,
                 json_t **split, GError **error);
