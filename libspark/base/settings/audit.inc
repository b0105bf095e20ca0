/* The record for auditors. */
{"audit.group", "", "the Unix group whose members may read the records and events", TEXT(check_account_name)},
{"audit.syslog", "no", "also send each journal entry, and the head of the events, to syslog", FLAG},
{"audit.retention_days", "0", "days after which collected events are pruned; 0 keeps them for ever", NUMBER(0, 36500)},
{"audit.overdue_minutes", "60", "minutes without a collection after which a host is shown as a gap", NUMBER(1, 525600)},
{"audit.coalesce_seconds", "60", "seconds within which a repeated file access is recorded once", NUMBER(1, 3600)},
{"audit.spool_megabytes", "1024", "how much traced access a server keeps for collection", NUMBER(1, 1048576)},
