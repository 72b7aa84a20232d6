/* Runs the SQL on standard input against an empty database in memory, and prints each row. */
#include <stdio.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    static char sql[1 << 16];
    sqlite3 *database;
    char *problem = "cannot read the input or open the database";
    int failed = !fread(sql, 1, sizeof sql - 1, stdin) || sqlite3_open(":memory:", &database) ||
                 sqlite3_exec(database, sql, print_row, NULL, &problem) || sqlite3_close(database);
    if (failed) fprintf(stderr, "%s\n", problem);
    return failed;
}
