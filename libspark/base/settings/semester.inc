/* Terms, archives and notifications. */
{"archive.folder", "", "the folder on each server that holds archived homes; unset, ROOT/archive", PATH(NULL)},
{"archive.grace_days", "30", "days from leaving until a home is due to be archived, unless the term says", NUMBER(0, 36500)},
{"archive.keep_days", "365", "days from archiving until a home is due to be purged", NUMBER(0, 36500)},
{"notify.command", "", "a shell command that is given each notification as JSON on its input; auditors see it, so keep tokens in a script", TEXT(NULL)},
{"notify.administrator", "root", "the email address in notifications about snapshots, backups and deadlines", TEXT(NULL)},
{"notify.timeout", "30", "seconds that the command may take for one notification", NUMBER(1, 3600)},
{"notify.ending_days", "14", "how many days ahead people hear that their access ends; 0 is never", NUMBER(0, 3650)},
{"notify.full_percent", "90", "how full a home is when its user hears of it; 0 is never", NUMBER(0, 100)},
