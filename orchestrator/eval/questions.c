#include "orchestrator/eval/questions.h"

#include "base/files.h"
#include "orchestrator/eval/lines.h"
#include "orchestrator/report/report.h"

#include <errno.h>

/* The line that asked for a task. */
typedef struct {
    json_t *id;
    int number;
    Verdict answer;
} Question;

struct Questions {
    QuestionsConfig config;
    Lines *lines;
    int line_count;
    GArray *asked; /* a Question for each task, from `first_task` */
};

static void question_clear(void *question)
{
    json_decref(((Question *)question)->id);
}

/* Where to save candidates' sources: in candidates/, unless the user has one of their own there. */
static char *take_candidates_directory(const Journal *journal)
{
    g_autofree char *directory = journal_log_path(journal, "candidates");
    for (int number = 2;; number++) {
        g_autofree char *mark = g_build_filename(directory, FILES_CANDIDATES_MARK, NULL);
        if (g_file_test(mark, G_FILE_TEST_EXISTS))
            break;
        /* Any other failure is reported when a source cannot be saved. */
        if (mkdir(directory, 0777) == 0 || errno != EEXIST) {
            files_write(mark, "", 0, 0666, NULL);
            break;
        }
        g_autofree char *name = g_strdup_printf("candidates.%d", number);
        g_free(directory);
        directory = journal_log_path(journal, name);
    }
    return g_steal_pointer(&directory);
}

static void on_line(const char *line, void *data)
{
    Questions *questions = data;
    const QuestionsConfig *config = &questions->config;
    int number = ++questions->line_count;
    if (line && !line[strspn(line, " \t\r")])
        return;
    g_autofree char *directory =
        config->file_name ? take_candidates_directory(config->journal) : NULL;
    g_auto(CandidateRequest) request = {0};
    request_read(&request, line, number, directory, config->file_name);
    for (guint tasks = config->add(&request, config->data); tasks > 0; tasks--)
        g_array_append_vals(questions->asked, &(Question){json_incref(request.id), number}, 1);
}

static void on_end(void *data)
{
    ((Questions *)data)->config.feed->is_open = false;
}

static void on_reader_gone(void *data)
{
    ((Questions *)data)->config.feed->stop_reason = "nobody reads the results any more";
}

/* The command that reproduces a failure is left out, for it holds the seed. */
static void answer(int id, void *data)
{
    Questions *questions = data;
    if ((guint)id < questions->config.first_task)
        return;
    const Record *record = journal_record(questions->config.journal);
    const TaskRecord *task = record->tasks->pdata[id];
    Question *question =
        &g_array_index(questions->asked, Question, (guint)id - questions->config.first_task);
    if (question->answer == task->verdict)
        return;
    g_autoptr(json_t) line = json_pack("{sO? si sb}", "id", question->id, "line", question->number,
                                       "revised", question->answer != VERDICT_NONE);
    json_object_update_new(line, report_task(record, task));
    json_object_del(line, "reproduce");
    lines_write(questions->lines, line);
    question->answer = task->verdict;
}

Questions *questions_new(const QuestionsConfig *config)
{
    Questions *questions = g_new(Questions, 1);
    *questions =
        (Questions){.config = *config,
                    .lines = lines_new(STDIN_FILENO, STDOUT_FILENO, LINES_MAX_MIB,
                                       &(LineEvents){on_line, on_end, on_reader_gone, questions}),
                    .asked = g_array_new(FALSE, FALSE, sizeof(Question))};
    g_array_set_clear_func(questions->asked, question_clear);
    config->feed->is_open = true;
    config->feed->on_settled = answer;
    config->feed->data = questions;
    return questions;
}

void questions_free(Questions *questions)
{
    for (guint id = 0; id < journal_record(questions->config.journal)->tasks->len; id++)
        answer((int)id, questions);
    lines_free(questions->lines);
    g_array_unref(questions->asked);
    g_free(questions);
}
