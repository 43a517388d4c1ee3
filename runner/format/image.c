#include "runner/format/image.h"

Image *image_ref(Image *image)
{
    return g_rc_box_acquire(image);
}

static void image_clear(void *data)
{
    Image *image = data;
    files_close(&image->fd);
    g_free(image->key);
    g_strfreev(image->kernels);
    g_strfreev(image->symbols);
    g_strfreev(image->signatures);
}

void image_unref(Image *image)
{
    g_rc_box_release_full(image, image_clear);
}

json_t *image_to_json(const Image *image)
{
    return json_pack("{so so so sI}", "kernels", json_from_strv(image->kernels), "symbols",
                     json_from_strv(image->symbols), "signatures",
                     json_from_strv(image->signatures), "bytes", (json_int_t)image->bytes);
}

Image *image_from_json(const json_t *object, Fd fd)
{
    Image *image = g_rc_box_new0(Image);
    *image = (Image){fd, json_dup_strv(object, "kernels"), json_dup_strv(object, "symbols"),
                     json_dup_strv(object, "signatures"), (size_t)json_get_int(object, "bytes")};
    return image;
}

json_t *compile_request_to_json(const CompileRequest *request)
{
    json_t *object = json_pack("{ss ss ss? ss?}", "toolchain", request->toolchain, "root",
                               request->root, "compiler", request->compiler, "arch", request->arch);
    json_object_set_new(object, "sources", json_from_strv(request->sources));
    json_object_set_new(object, "includes", json_from_strv(request->includes));
    json_object_set_new(object, "defines", json_from_strv(request->defines));
    json_object_set_new(object, "flags", json_from_strv(request->flags));
    json_object_set_new(object, "kernels", json_from_strv(request->kernels));
    json_object_set_new(object, "kernel_places", json_from_strv(request->kernel_places));
    json_object_set_new(object, "libraries", json_from_strv(request->libraries));
    json_object_set_new(object, "is_call", json_boolean(request->is_call));
    json_object_set_new(object, "has_checks", json_boolean(request->has_checks));
    return object;
}

void compile_request_from_json(const json_t *object, CompileRequest *request)
{
    *request = (CompileRequest){
        .toolchain = g_strdup(json_get_text(object, "toolchain")),
        .root = g_strdup(json_get_text(object, "root")),
        .compiler = g_strdup(json_get_text(object, "compiler")),
        .arch = g_strdup(json_get_text(object, "arch")),
        .sources = json_dup_strv(object, "sources"),
        .includes = json_dup_strv(object, "includes"),
        .defines = json_dup_strv(object, "defines"),
        .flags = json_dup_strv(object, "flags"),
        .kernels = json_dup_strv(object, "kernels"),
        .kernel_places = json_dup_strv(object, "kernel_places"),
        .is_call = json_get_bool(object, "is_call"),
        .libraries = json_dup_strv(object, "libraries"),
        .has_checks = json_get_bool(object, "has_checks"),
    };
}
