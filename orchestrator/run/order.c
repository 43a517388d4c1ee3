#include "orchestrator/run/lane.h"

/* A task that is not in the run holds nobody up. */
static void follow(Lane *lane, const Unit *unit, const GPtrArray *tasks, GHashTable *units,
                   bool must_pass)
{
    for (guint i = 0; tasks && i < tasks->len; i++) {
        const Unit *first = g_hash_table_lookup(units, tasks->pdata[i]);
        for (int k = 0; first && k < first->siblings; k++)
            policy_order(lane->policy, first->first_sibling + k, unit->index, must_pass);
    }
}

void lane_order_units(Lane *lane)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < lane->units->len; i++) {
        Unit *unit = lane->units->pdata[i];
        if (unit->row->entry->task->family)
            g_hash_table_insert(units, (void *)unit->row->entry->task, unit);
    }
    for (guint i = 0; i < lane->units->len; i++) {
        const Unit *unit = lane->units->pdata[i];
        const Task *task = unit->row->entry->task;
        follow(lane, unit, task->after, units, false);
        follow(lane, unit, task->needs, units, true);
        for (guint k = 0; task->needs && k < task->needs->len; k++)
            if (((const Task *)task->needs->pdata[k])->error)
                policy_lack_setup(lane->policy, unit->index);
        for (char **lock = task->locks; lock && *lock; lock++)
            policy_lock(lane->policy, unit->index, (int)g_quark_from_string(*lock));
    }
}
