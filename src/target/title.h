// payoff's command line as other processes see it. With the program's words in it, `pkill -f NAME`
// would reach the program twice, and a program that looks for another of its kind would find one.
#pragma once

// Gives a copy of the arguments for payoff to use, which lasts as long as it does.
char **title_init(char **argv);

// Leaves only the first `count` words to be seen.
void title_shorten(int count);
