#include "orchestrator/kinds/kind.h"

void preparation_free(Preparation *preparation)
{
    result_clear(&preparation->result);
    g_free(preparation->case_name);
    g_strfreev(preparation->archs);
    g_free(preparation->identity);
    g_free(preparation->note);
    if (preparation->data)
        preparation->free_data(preparation->data);
    g_free(preparation);
}

void prepare_finish(PrepareRequest *request)
{
    request->done(request->preparation, request->data);
    g_free(request->log);
    g_free(request);
}

void prepare_start(Builder *builder, const SelectedTask *selected, char *const *archs,
                   const char *log, PrepareDone done, void *data)
{
    const Result *failure = selected->task->listing_failure;
    void (*prepare)(PrepareRequest *) = failure ? NULL : selected->task->kind->prepare;
    Preparation *preparation = g_new(Preparation, 1);
    *preparation = (Preparation){
        .result.outcome = OUTCOME_PASS, .archs = g_strdupv((GStrv)archs), .did_work = prepare};
    if (failure)
        result_copy(&preparation->result, failure);
    PrepareRequest *request = g_new(PrepareRequest, 1);
    *request = (PrepareRequest){builder, selected, g_strdup(log), preparation, done, data};
    (prepare ? prepare : prepare_finish)(request);
}
