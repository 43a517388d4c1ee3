#include "orchestrator/project/dependency.h"

#include "base/files.h"
#include "base/text.h"
#include "orchestrator/project/fields.h"
#include "orchestrator/project/url.h"

#include <string.h>

#define EXAMPLE "{url: https://example.org/tiles.git, ref: main, pin: 6622890, include: [include]}"
#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

static void dependency_free(void *data)
{
    Dependency *dependency = data;
    g_free(dependency->name);
    g_free(dependency->suffix);
    g_free(dependency->url);
    g_free(dependency->ref);
    g_free(dependency->pin);
    g_strfreev(dependency->includes);
    g_free(dependency->where);
    g_free(dependency->pin_where);
    g_free(dependency);
}

static char *read_url(Document *document, const Node *key, const Node *node, const char *root)
{
    const char *url = node ? field_text(document, node) : "";
    if (!*url)
        document_fail(document, key, "'%s' has no `url`; write %s", key->text, EXAMPLE);
    if (url_has_password(url))
        document_fail(document, node,
                      "the url holds a password; take it out, and set CORDON_GIT_TOKEN instead");
    bool is_path = url_is_local(url) && !g_str_has_prefix(url, "file://");
    return is_path ? g_canonicalize_filename(url, root) : g_strdup(url);
}

static GStrv read_includes(Document *document, const Node *list)
{
    GStrv includes = list ? field_texts(document, list) : g_strdupv((char *[]){".", NULL});
    for (guint i = 0; i < field_count(list); i++) {
        g_autofree char *path = g_canonicalize_filename(includes[i], "/checkout");
        if (g_path_is_absolute(includes[i]) || !files_below("/checkout", path))
            document_fail(document, field_at(list, i),
                          "'%s' lies outside the dependency; give a path from its top",
                          includes[i]);
    }
    return includes;
}

static Dependency *read_one(Document *document, const Node *key, const Node *map, const char *root)
{
    static const char *const KEYS[] = {"url", "ref", "pin", "include", NULL};
    const char *name = field_text(document, key);
    if (!*name || name[strspn(name, ALPHANUMERIC "_.-")])
        document_fail(document, key, "'%s' is not a name; use letters, digits, _, . and -", name);
    field_check_keys(document, map, KEYS, EXAMPLE);
    const Node *ref = field(map, "ref"), *pin = field(map, "pin");
    Dependency *dependency = g_new(Dependency, 1);
    *dependency = (Dependency){.name = g_strdup(name),
                               .suffix = g_strcanon(g_ascii_strup(name, -1), ALPHANUMERIC, '_'),
                               .url = read_url(document, key, field(map, "url"), root),
                               .ref = g_strdup(ref ? field_text(document, ref) : "HEAD"),
                               .pin = g_strdup(field_text(document, pin)),
                               .includes = read_includes(document, field(map, "include")),
                               .where = document_place(document, key),
                               .pin_where = document_place(document, pin ? pin : key)};
    return dependency;
}

GPtrArray *dependency_read_all(Document *document, const char *root)
{
    GPtrArray *dependencies = g_ptr_array_new_with_free_func(dependency_free);
    const Node *map = field(document->root, "dependencies");
    guint count = field_map_size(document, map, "tiles: " EXAMPLE);
    if (count > MAX_DEPENDENCIES)
        document_fail(document, map, "there are more than %d dependencies; remove some",
                      MAX_DEPENDENCIES);
    for (guint i = 0; i < count && !document->error; i++) {
        Dependency *dependency = read_one(document, field_key(map, i), field_value(map, i), root);
        for (guint k = 0; k < i; k++)
            if (g_str_equal(((Dependency *)dependencies->pdata[k])->suffix, dependency->suffix))
                document_fail(document, field_key(map, i),
                              "two dependencies would share CORDON_DEP_%s; rename one",
                              dependency->suffix);
        g_ptr_array_add(dependencies, dependency);
    }
    return dependencies;
}

int dependency_find(const GPtrArray *dependencies, const char *name)
{
    for (guint i = 0; i < dependencies->len; i++)
        if (g_str_equal(((const Dependency *)dependencies->pdata[i])->name, name))
            return (int)i;
    return -1;
}

static char *explain_unknown(const GPtrArray *dependencies, const char *name)
{
    const char *names[MAX_DEPENDENCIES + 1] = {0};
    for (guint i = 0; i < dependencies->len; i++)
        names[i] = ((const Dependency *)dependencies->pdata[i])->name;
    g_autofree char *remedy = names[0] ? text_suggest(names, name)
                                       : g_strdup("declare it under `dependencies` in cordon.yaml");
    return g_strdup_printf("unknown dependency '%s'; %s", name, remedy);
}

bool dependency_set_pin(GPtrArray *dependencies, const char *option, GError **error)
{
    const char *equals = strchr(option, '='), *revision = equals ? equals + 1 : option;
    if (!dependencies->len)
        return error_set(error, "--pin-commit: there is nothing to pin; declare `dependencies` in "
                                "cordon.yaml");
    if (!*revision || !g_utf8_validate(option, -1, NULL))
        return error_set(error, "--pin-commit: give a commit id or a tag, as REV or NAME=REV");
    if (!equals && dependencies->len > 1)
        return error_set(error, "--pin-commit: there are %u dependencies; say which, as in %s=%s",
                         dependencies->len, ((Dependency *)dependencies->pdata[0])->name, revision);
    g_autofree char *name = equals ? g_strndup(option, (size_t)(equals - option)) : NULL;
    int index = name ? dependency_find(dependencies, name) : 0;
    if (index < 0) {
        g_autofree char *unknown = explain_unknown(dependencies, name);
        return error_set(error, "--pin-commit: %s", unknown);
    }
    Dependency *dependency = dependencies->pdata[index];
    g_free(dependency->pin);
    g_free(dependency->pin_where);
    dependency->pin = g_strdup(revision);
    dependency->pin_where = g_strdup("--pin-commit");
    return true;
}

void dependency_check_uses(const GPtrArray *dependencies, Task *task)
{
    for (char **name = task->uses; !task->error && name && *name; name++) {
        if (dependency_find(dependencies, *name) < 0) {
            g_autofree char *unknown = explain_unknown(dependencies, *name);
            task->error = g_strdup_printf("%s: %s", task->uses_where, unknown);
        } else if (g_strv_contains((const char *const *)name + 1, *name)) {
            task->error =
                g_strdup_printf("%s: '%s' is listed twice; remove one", task->uses_where, *name);
        }
    }
}
