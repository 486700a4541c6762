#include "run/redaction.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "run/source_trust.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_LETTERS LOWER_CASE UPPER_CASE DIGITS "_-."

#define SHORTEST_KNOWN_SECRET 6
#define SHORTEST_PREFIXED_TOKEN 16
#define SHORTEST_RANDOM_TOKEN 20
#define SHORTEST_HEX_TOKEN 32
#define DEEPEST_QUOTING 8

#define MATCHES(text, patterns) text_matches_any(text, patterns, ARRAY_SIZE(patterns))

// Of an option, a variable, a header or a field, in lower case and with _ for - and dots.
static bool is_secret_name(const char *name, size_t length)
{
    static const char *const secret[] = {
        "*password*",   "*passwd*",       "*passphrase*", "*passcode",  "*secret*",
        "*token",       "*apikey",        "*_key",        "*accesskey", "*privatekey",
        "*credential*", "*authorization", "*cookie",      "*_auth",     "*_pass",
        "*storepass",   "*keypass",       "*_passin",     "*_passout",  "*_pw",
        "*_pwd",        "*_sig",          "*signature",   "*_bearer",   "*_pat",
        "*_session_id", "*_sessionid",
    };
    static const char *const harmless[] = { "*_file", "*_path", "*_dir",     "*_stdin",
                                            "__no_*", "_pwd",   "*_sort_key" };
    AUTO_FREE char *plain = xasprintf("%s%.*s", name[0] == '-' ? "" : "_", (int)length, name);
    for (char *at = plain; *at; at++)
        *at = strchr("-.", *at) ? '_' : (char)tolower((unsigned char)*at);
    return MATCHES(plain, secret) && !MATCHES(plain, harmless);
}

static bool is_token(const char *text)
{
    static const char *const issued[] = { "gh[pousr]_*", "github_pat_*", "glpat-*",   "xox?-*",
                                          "sk-*",        "[sr]k_live_*", "sk_test_*", "A[KS]IA*",
                                          "AIza*",       "eyJ*",         "hf_*",      "npm_*",
                                          "pypi-*" };
    size_t length = strlen(text);
    bool has_digit = strpbrk(text, DIGITS);
    if (length >= SHORTEST_PREFIXED_TOKEN && MATCHES(text, issued))
        return has_digit || strpbrk(text, UPPER_CASE);
    if (strspn(text, DIGITS "abcdefABCDEF") == length)
        return length >= SHORTEST_HEX_TOKEN && strspn(text, DIGITS) < length;

    // Names change between digits, capitals and small letters far less often than random text.
    size_t changes = 0;
    for (const unsigned char *at = (const unsigned char *)text; at[0] && at[1]; at++) {
        changes += isalnum(at[0]) && isalnum(at[1]) &&
                   (!isdigit(at[0]) != !isdigit(at[1]) || (islower(at[0]) && isupper(at[1])));
    }
    return length >= SHORTEST_RANDOM_TOKEN && has_digit && strpbrk(text, UPPER_CASE) &&
           !strchr(text, '.') && changes * 4 >= length;
}

static bool is_quote(char letter)
{
    return letter == '"' || letter == '\'';
}

// The length of what follows `name` and is a secret because of it, and where that begins; or 0.
static size_t find_value(const char *word, const char *name, size_t length, const char **value)
{
    *value = name + length + is_quote(name[length]);
    if (!**value || !strchr("=:", **value) || !is_secret_name(name, length))
        return 0;
    *value += 1 + strspn(*value + 1, SPACES);
    if (is_quote(**value)) {
        char quote = *(*value)++;
        return (size_t)(strchrnul(*value, quote) - *value);
    }
    return name > word && strchr("?&", name[-1]) ? strcspn(*value, "&" SPACES) : strlen(*value);
}

// Likewise for the password of scheme://user:password@host.
static size_t find_password(const char *after_scheme, const char **password)
{
    if (!text_starts_with(after_scheme, "://"))
        return 0;
    const char *user = after_scheme + strlen("://");
    const char *at = memrchr(user, '@', strcspn(user, SPACES));
    const char *colon = at ? memchr(user, ':', (size_t)(at - user)) : NULL;
    *password = colon ? colon + 1 : user;
    bool is_port = colon && colon[1 + strspn(colon + 1, DIGITS)] == '/';
    return colon && !is_port ? (size_t)(at - *password) : 0;
}

static void mask_within(struct strbuf *out, const char *word)
{
    for (const char *rest = word; *rest;) {
        size_t length = MAX(strspn(rest, NAME_LETTERS "+"), 1);
        AUTO_FREE char *part = xstrndup(rest, length);
        const char *secret;
        size_t hidden =
            find_value(word, rest, length, &secret) ?: find_password(rest + length, &secret);
        if (hidden) {
            strbuf_printf(out, "%.*s" REDACTION_MASK, (int)(secret - rest), rest);
            rest = secret + hidden;
        } else {
            strbuf_puts(out, is_token(part) ? REDACTION_MASK : part);
            rest += length;
        }
    }
}

// Reads a word without its quotes, and gives what follows. A quote that never closes is a letter.
static const char *take_word(const char *text, struct strbuf *word)
{
    while (*text && !strchr(SPACES, *text)) {
        const char *end = is_quote(*text) ? strchr(text + 1, *text) : NULL;
        if (end) {
            strbuf_append(word, text + 1, (size_t)(end - text - 1));
            text = end + 1;
        } else {
            text += *text == '\\' && text[1];
            strbuf_putc(word, *text++);
        }
    }
    return text;
}

struct masking {
    int depth;
    char password_option; // the letter that a program named so far takes its password with
    bool expects_secret;
    bool expects_login; // user:password
};

static void note_word(struct masking *masking, const char *word)
{
    static const char *const take_p[] = {
        "mysql*", "mariadb*", "mongo*", "sshpass", "login", "7z*"
    };
    static const char *const take_a[] = { "redis-*", "valkey-*" };
    static const char *const take_capital_p[] = { "sqlcmd", "ipmitool", "zip", "unzip",
                                                  "mosquitto_*" };
    static const char *const logins[] = { "-[uU]", "--user", "--proxy-user" };
    const char *program = path_base(word);
    if (MATCHES(program, take_p) || MATCHES(program, take_a) || MATCHES(program, take_capital_p))
        masking->password_option = MATCHES(program, take_p)   ? 'p'
                                   : MATCHES(program, take_a) ? 'a'
                                                              : 'P';

    const char *equals = strrchr(word, '='); // as in OPTIONS=--token
    word = equals && equals[1] == '-' ? equals + 1 : word;
    size_t length = strspn(word, NAME_LETTERS);
    bool is_label = word[length] ? text_equal(word + length, ":") : word[0] == '-';
    masking->expects_login = MATCHES(word, logins);
    masking->expects_secret =
        (is_label && is_secret_name(word, length)) || strcasecmp(word, "bearer") == 0 ||
        (masking->expects_secret &&
         (text_equal(word, "Basic") || strcasecmp(word, "token") == 0)) ||
        (word[0] == '-' && word[1] && word[1] == masking->password_option && !word[2]);
}

static void mask_command(struct strbuf *out, const char *command, int depth);

// NAME=a b and NAME: a b are one value, and not a command.
static bool is_command(const char *word)
{
    const char *value;
    bool is_setting = find_value(word, word, strspn(word, NAME_LETTERS), &value);
    return strpbrk(word, SPACES) && !is_setting && word[0] != '{';
}

static void mask_word(struct strbuf *out, const char *word, const struct masking *masking)
{
    const char *login =
        masking->expects_login || text_starts_with(word, "--user=") || text_starts_with(word, "-u")
            ? strchr(word, ':')
            : NULL;
    if ((masking->expects_secret && !text_starts_with(word, "--")) ||
        strstr(word, "PRIVATE KEY-----"))
        strbuf_puts(out, REDACTION_MASK);
    else if (login)
        strbuf_printf(out, "%.*s:" REDACTION_MASK, (int)(login - word), word);
    else if (word[0] == '-' && word[1] && word[1] == masking->password_option && word[2])
        strbuf_printf(out, "%.2s" REDACTION_MASK, word);
    else if (is_command(word) && masking->depth < DEEPEST_QUOTING)
        mask_command(out, word, masking->depth + 1);
    else
        mask_within(out, word);
}

// A word that has no secret keeps its spelling.
static void mask_command(struct strbuf *out, const char *command, int depth)
{
    struct masking masking = { .depth = depth };
    while (*command) {
        const char *start = command + strspn(command, SPACES);
        strbuf_append(out, command, (size_t)(start - command));
        AUTO(strbuf_deinit) struct strbuf word = { 0 };
        AUTO(strbuf_deinit) struct strbuf masked = { 0 };
        AUTO(strbuf_deinit) struct strbuf quoted = { 0 };
        command = take_word(start, &word);
        if (word.count)
            mask_word(&masked, strbuf_text(&word), &masking);
        if (text_equal(strbuf_text(&word), strbuf_text(&masked)))
            strbuf_append(&quoted, start, (size_t)(command - start));
        else if (strpbrk(strbuf_text(&masked), SPACES "'\"&;"))
            text_add_shell_word(&quoted, strbuf_text(&masked));
        else
            strbuf_puts(&quoted, strbuf_text(&masked));
        strbuf_puts(out, strbuf_text(&quoted));
        note_word(&masking, strbuf_text(&word));
    }
}

// A shell has often put them there, with nothing to say what they are.
static void mask_values_from_environment(char *command)
{
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchrnul(*entry, '=');
        size_t length = *equals ? strlen(equals + 1) : 0;
        if (length < SHORTEST_KNOWN_SECRET || !strstr(command, equals + 1) ||
            !is_secret_name(*entry, (size_t)(equals - *entry)))
            continue;
        for (char *found; (found = strstr(command, equals + 1));) {
            char *rest = mempcpy(found, REDACTION_MASK, strlen(REDACTION_MASK));
            memmove(rest, found + length, strlen(found + length) + 1);
        }
    }
}

char *redact_secrets(const char *command)
{
    AUTO_FREE char *copy = xstrdup(command);
    mask_values_from_environment(copy);
    AUTO(strbuf_deinit) struct strbuf masked = { 0 };
    mask_command(&masked, copy, 0);
    return xstrdup(strbuf_text(&masked));
}

// As the kernel gives them: with no quotes.
static char *join_words(const char *command)
{
    AUTO(strbuf_deinit) struct strbuf joined = { 0 };
    while (*(command = take_word(command, &joined))) {
        strbuf_putc(&joined, ' ');
        command++;
    }
    return xstrdup(strbuf_text(&joined));
}

// A program's path may have spaces in it. The process's name then shows where it ends.
static size_t program_length(const char *command, const char *name)
{
    AUTO_FREE char *ending = xasprintf("/%s", name);
    const char *found = strchr("/.", command[0]) ? strstr(command, ending) : NULL;
    const char *option = strstr(command, " -");
    const char *last_word = found && (!option || found < option) ? found : command;
    return (size_t)(last_word - command) + strcspn(last_word, SPACES);
}

// Adds the script, module or source that an interpreter or a compiler works on.
static void add_subject(struct strbuf *out, char *arguments)
{
    static const char *const inline_code[] = { "-", "-[ceErsp]", "-[a-z][ce]", "-[a-z][a-z]c",
                                               "--eval*" };
    static const char *const lead_ins[] = { "-m", "-jar" };
    const char *previous = NULL;
    char *rest = NULL;
    for (char *word = strtok_r(arguments, SPACES, &rest); word && !MATCHES(word, inline_code);
         previous = word, word = strtok_r(NULL, SPACES, &rest)) {
        bool is_led_in = previous && MATCHES(previous, lead_ins);
        if (word[0] != '-' && (!previous || is_led_in || has_source_name(word))) {
            if (is_led_in)
                strbuf_join(out, " ", previous);
            strbuf_join(out, " ", word);
            return;
        }
    }
}

static char *cut_to_name(const char *command, const char *name)
{
    static const char *const take_sources[] = {
        "sh",   "[bd]ash", "[kz]sh", "python*", "pypy*",   "perl*", "ruby*", "node",   "nodejs",
        "php*", "lua*",    "java",   "julia",   "Rscript", "cc1*",  "f951",  "clang*", "rustc",
    };
    size_t length = program_length(command, name);
    AUTO(strbuf_deinit) struct strbuf kept = { 0 };
    strbuf_append(&kept, command, length);
    AUTO_FREE char *arguments = xstrdup(command + length);
    if (MATCHES(path_base(strbuf_text(&kept)), take_sources))
        add_subject(&kept, arguments);
    if (kept.count < strlen(command))
        strbuf_puts(&kept, " ...");
    return redact_secrets(strbuf_text(&kept));
}

char *redact_process(const char *command, const char *name, const char *own)
{
    AUTO_FREE char *own_words = join_words(own);
    if (text_equal(command, own))
        return redact_secrets(own);
    if (text_equal(command, own_words)) {
        AUTO_FREE char *masked = redact_secrets(own); // whose quotes show where a secret ends
        return join_words(masked);
    }
    bool keeps_arguments = text_equal(getenv("PAYOFF_KEEP_ARGUMENTS"), "1");
    return keeps_arguments ? redact_secrets(command) : cut_to_name(command, name);
}
