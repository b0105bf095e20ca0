/* `sparklab __complete WORD...`, which the shells' completions ask. */
#pragma once

/*
 * Prints what the last word could be, one to a line and each with a tab and its meaning, or else
 * the line ":files". `words` ends with NULL.
 */
void print_completions(char **words);
