/* `cordon eval --remote`: sends candidates away, and copies what comes back into a local journal,
 * so that the usual reports can be made from it. The client in python/ reaches every kind of
 * address, and does the resending, waiting and cancelling; remote.py there says how it is spoken
 * to. */
#pragma once

#include "orchestrator/eval/request.h"
#include "orchestrator/project/project.h"
#include "orchestrator/run/run.h"

typedef struct Remote Remote;

/* Packs the problem, which is the first of the settings' `paths`, if it is here. Otherwise the
 * server must have one of that name. */
Remote *remote_new(const char *address, const Project *project, const Settings *settings,
                   const EvalSettings *asked, GError **error);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

/* These two are as evaluation_start and evaluation_add. */
Feed *remote_start(Remote *remote, Journal *journal, char *const *arguments);
guint remote_add(Remote *remote, const CandidateRequest *request);

/* In place of run_tasks, for a request whose feed is from remote_start. */
bool remote_run(const RunRequest *request, GError **error);
