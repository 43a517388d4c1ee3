#include "orchestrator/kinds/gpumode/build.h"

Builder *builder_new(Pool *pool, const BuilderConfig *config)
{
    Builder *builder = g_new(Builder, 1);
    *builder = (Builder){pool, *config, g_hash_table_new_full(NULL, NULL, NULL, command_build_free),
                         g_hash_table_new_full(NULL, NULL, NULL, shared_tensor_file_free)};
    return builder;
}

void builder_free(Builder *builder)
{
    g_hash_table_unref(builder->command_builds);
    g_hash_table_unref(builder->shared_tensor_files);
    g_free(builder);
}

void preparation_free(Preparation *preparation)
{
    result_clear(&preparation->result);
    g_free(preparation->case_name);
    files_close(&preparation->tensor_file);
    if (preparation->directory)
        files_remove_tree(preparation->directory);
    g_free(preparation->directory);
    g_strfreev(preparation->archs);
    g_ptr_array_unref(preparation->images);
    g_ptr_array_unref(preparation->references);
    g_ptr_array_unref(preparation->baselines);
    g_free(preparation->lacks_baseline);
    g_free(preparation);
}

char *preparation_keys(const Preparation *preparation)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < preparation->images->len; i++) {
        const GPtrArray *images = preparation->images->pdata[i];
        for (guint k = 0; k < images->len; k++)
            g_checksum_update(sum, (const guchar *)((const Image *)images->pdata[k])->key, -1);
    }
    return g_strdup(g_checksum_get_string(sum));
}

void request_finish(Request *request)
{
    request->done(request->preparation, request->data);
    g_free(request->log);
    g_free(request);
}

void builder_prepare(Builder *builder, const SelectedTask *selected, char *const *archs,
                     const char *log, PrepareDone done, void *data)
{
    Preparation *preparation = g_new(Preparation, 1);
    *preparation = (Preparation){
        .result.outcome = OUTCOME_PASS,
        .tensor_file = -1,
        .archs = g_strdupv((GStrv)archs),
        .references = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .baselines = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .images = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    Request *request = g_new(Request, 1);
    *request = (Request){builder, selected, g_strdup(log), preparation, done, data};
    if (selected->task->kernels)
        prepare_kernels(request);
    else if (task_problem(selected->task))
        prepare_problem(request);
    else
        prepare_command(request);
}
