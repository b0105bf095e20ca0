/* What the commands on deadlines share. */
#pragma once

#include "store/deadlines.sql.h"
#include "store/request.h"

spark_status find_course_folder(spark_lab *lab, const char *course,
                                struct deadline_folder_row *folder);
spark_status find_deadline(spark_lab *lab, const struct deadline_folder_row *folder,
                           const char *name, struct deadline_row *deadline);
spark_status find_student(spark_lab *lab, const struct deadline_folder_row *folder,
                          const char *login, int64_t *id);

command_fn cmd_deadline_show;
