#include "help.h"

#include "terminal.h"

enum {
    LEFT_WIDTH = 30,
    LINE_WIDTH = 90,
};

static void print_heading(FILE *stream, const char *heading)
{
    put(stream, "\n%s%s%s\n", paint(stream, BOLD), heading, paint(stream, PLAIN));
}

static void print_entry(FILE *stream, const char *dashes, const char *name, const char *argument,
                        int length, const char *help)
{
    int width = fprintf(stream, "  %s%s%s%.*s", dashes, name, argument ? " " : "", length,
                        argument ? argument : "");

    put(stream, "%*s%s\n", width > LEFT_WIDTH - 2 ? 2 : LEFT_WIDTH - width, "", help);
}

static void print_wrapped(FILE *stream, const char *text)
{
    size_t column = 0;

    while (*text) {
        size_t length = strcspn(text, " \n");
        if (column)
            put(stream, column + length >= LINE_WIDTH ? "\n" : " ");
        column = column && column + length < LINE_WIDTH ? column + 1 + length : length;
        put(stream, "%.*s", (int)length, text);
        text += length + (text[length] != '\0');
    }
    put(stream, "\n");
}

static void print_command(FILE *stream, const spark_noun *noun, const spark_command *command)
{
    const spark_option_spec *option;
    enum option_owner owner;

    put(stream, "Usage: sparklab %s%s%s [OPTION...]%s%s\n\n", noun->name, command->verb ? " " : "",
        command->verb ? command->verb : "", command->operands ? " " : "",
        command->operands ? command->operands : "");
    put(stream, "%s.\n", command->summary);
    if (command->details)
        print_wrapped(stream, command->details);
    print_heading(stream, "Options");
    for (size_t i = 0; (option = option_at(command, i, &owner)) && owner != OPTION_OF_PROGRAM; i++)
        print_entry(stream, "--", option->name, option->value,
                    option->value ? placeholder_length(option) : 0, option->help);
    print_heading(stream, "Example");
    put(stream, "  sparklab %s\n", command->example);
}

static void print_noun(FILE *stream, const spark_noun *noun)
{
    put(stream, "Usage: sparklab %s COMMAND [ARG...] [OPTION...]\n\n%s.\n", noun->name,
        noun->summary);
    print_heading(stream, "Commands");
    for (const spark_command *command = noun->commands; command->summary; command++)
        print_entry(stream, "", command->verb, command->operands, -1, command->summary);
    put(stream, "\n`sparklab %s COMMAND --help` gives the options and an example.\n", noun->name);
}

static void print_program(FILE *stream)
{
    put(stream, "Usage: sparklab [--config FILE] NOUN [VERB] [ARG...] [OPTION...]\n\n"
                "Runs a lab of NVIDIA DGX Sparks on central NFS storage.\n");
    print_heading(stream, "Commands");
    for (const spark_noun *const *noun = spark_nouns(); *noun; noun++)
        put(stream, "  %-12s%s\n", (*noun)->name, noun_summary(*noun));
    print_heading(stream, "A first lab");
    put(stream, "  sparklab init\n"
                "  sparklab server add store --address 10.0.0.2 --root /srv/lab\n"
                "  sparklab node add 'spark[1-2]' --address '10.0.0.[11-12]'\n"
                "  sparklab node enroll 'spark[1-2]'\n"
                "  sparklab user add ada --ssh-key ada.pub\n");
    print_heading(stream, "Exit status");
    put(stream,
        "  0 done   1 failed   2 bad input   3 the lab does not match the records   4 refused\n\n"
        "`sparklab NOUN --help` lists a noun's commands.\n");
}

void print_help(FILE *stream, const spark_noun *noun, const spark_command *command)
{
    if (command)
        print_command(stream, noun, command);
    else if (noun)
        print_noun(stream, noun);
    else
        print_program(stream);
}
