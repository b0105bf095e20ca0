/* deadline show: the students of the records, with what the server has collected from each. */
#include "apply/execution.h"
#include "apply/model.h"
#include "base/date.h"
#include "command/deadline.h"
#include "plan/deadlines.h"

struct question {
    const char *path, *name;
    json_t *answer;
};

static void ask(struct plan *plan, void *data)
{
    struct question *question = data;

    json_decref(question->answer);
    question->answer = fact_collected(plan, question->path, question->name);
}

static spark_status ask_server(spark_lab *lab, const struct deadline_folder_row *folder,
                               const char *name, json_t **answer)
{
    struct question question = {folder->path, name, NULL};
    AUTO(model, model);

    if (folder->is_removed)
        return lab_fail(
            lab, WRONG_STATE,
            "the folder of %s in %s is no longer exported; see %s/collected/%s/REPORT on its server",
            folder->course, folder->term, folder->path, name);
    TRY(model_load_now(lab, &model));

    const struct server *server = model_find(&model.servers, folder->server_id);
    if (!server)
        return lab_fail(lab, NOT_APPLICABLE, "%s is on no server yet", folder->name);

    spark_status status = execute_on(lab, &server->host, NULL, ask, &question, NULL);
    *answer = question.answer;
    return status;
}

static spark_status add_row(spark_lab *lab, const struct deadline_row *deadline,
                            const struct due_student_row *student, const json_t *collected,
                            json_t *rows)
{
    int64_t due = student->extended_to ? student->extended_to : deadline->due_at;
    char date[DATE_TEXT_SIZE];
    json_t *row = json_pack("{ss ss sb ss sn sn sn sn sn sn s[] s[]}", "login", student->login,
                            "due", date_format(due, date), "extended", student->extended_to != 0,
                            "state", "pending", "collected_at", "folder", "files", "bytes",
                            "changed_later", "uncertain", "changes", "notes");

    TRY(json_push(rows, row, &lab->error));

    json_t *found = collected_from(collected, student->id, due);
    return !found || json_object_update(row, found) == 0 ? SPARK_OK : fail_memory(&lab->error);
}

/* The table only counts them. */
static void tell_details(spark_lab *lab, const json_t *row)
{
    EACH_JSON (note, json_object_get(row, "notes"))
        lab_note(lab, "%s", json_string_value(note));
    EACH_JSON (change, json_object_get(row, "changes"))
        lab_note(lab, "since then: %s", json_string_value(change));
}

spark_status cmd_deadline_show(spark_lab *lab, struct spark_request *request)
{
    const char *login = request->operands[2];
    AUTO(deadline_folder_row, folder);
    AUTO(deadline_row, deadline);
    AUTO(due_student_rows, students);
    json_auto_t *collected = NULL;
    json_auto_t *rows = json_array();
    int64_t user_id = 0;

    TRY(find_course_folder(lab, request->operands[0], &folder));
    TRY(find_deadline(lab, &folder, request->operands[1], &deadline));
    if (login)
        TRY(find_student(lab, &folder, login, &user_id));
    TRY(db_deadline_students(lab, folder.id, deadline.name, &students));
    TRY(ask_server(lab, &folder, deadline.name, &collected));
    EACH (student, &students)
        if (!user_id || student->id == user_id)
            TRY(add_row(lab, &deadline, student, collected, rows));
    if (user_id)
        tell_details(lab, json_array_get(rows, 0));
    return json_give(rows, &request->answer, &lab->error);
}
