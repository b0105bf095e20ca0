/* Statements written in C, until they have moved into the .sql files. */
#pragma once

#include "store/sql.h"

#define OPEN "valid_to IS NULL"
#define IN_FORCE "valid_to IS NULL AND (ends_at IS NULL OR ends_at > now())"

#define db_query(lab, rows, ...) sql_query((lab), (rows), SQL(__VA_ARGS__))
#define db_run(lab, ...) sql_run((lab), SQL(__VA_ARGS__))
#define db_record(lab, action, ...) sql_journal((lab), (action), SQL(__VA_ARGS__))
#define db_integer(lab, out, ...) sql_integer((lab), (out), SQL(__VA_ARGS__))
#define db_text(lab, out, ...) sql_text((lab), (out), SQL(__VA_ARGS__))
#define db_strings(lab, out, ...) sql_strings((lab), (out), SQL(__VA_ARGS__))
#define db_integers(lab, out, ...) sql_integers((lab), (out), SQL(__VA_ARGS__))
#define db_json(lab, out, ...) sql_json((lab), (out), SQL(__VA_ARGS__))
#define db_give_list(lab, json, ...) sql_list((lab), (json), SQL(__VA_ARGS__))
#define db_give_object(lab, json, ...) sql_object((lab), (json), SQL(__VA_ARGS__))
