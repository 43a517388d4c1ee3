#include "runner/format/image.h"

const Field COMPILE_REQUEST_FIELDS[] = {FIELD(CompileRequest, toolchain),
                                        FIELD(CompileRequest, root),
                                        FIELD(CompileRequest, compiler),
                                        FIELD(CompileRequest, arch),
                                        FIELD(CompileRequest, sources),
                                        FIELD(CompileRequest, includes),
                                        FIELD(CompileRequest, defines),
                                        FIELD(CompileRequest, flags),
                                        FIELD(CompileRequest, kernels),
                                        FIELD(CompileRequest, kernel_places),
                                        FIELD(CompileRequest, is_call),
                                        FIELD(CompileRequest, libraries),
                                        FIELD(CompileRequest, has_checks),
                                        FIELD(CompileRequest, c_sources),
                                        FIELD(CompileRequest, library_files),
                                        FIELD(CompileRequest, is_relocatable),
                                        FIELD(CompileRequest, source_options),
                                        FIELD(CompileRequest, torch_python),
                                        FIELD(CompileRequest, kernel_uses),
                                        FIELD(CompileRequest, is_candidate),
                                        FIELD(CompileRequest, sandbox),
                                        FIELD(CompileRequest, task_libraries),
                                        {0}};

static const Field IMAGE_FIELDS[] = {FIELD(Image, kernels),
                                     FIELD(Image, symbols),
                                     FIELD(Image, signatures),
                                     FIELD(Image, bytes),
                                     {0}};

Image *image_ref(Image *image)
{
    return g_rc_box_acquire(image);
}

static void image_clear(void *data)
{
    Image *image = data;
    files_close(&image->fd);
    g_free(image->key);
    json_decref(image->types);
    fields_clear(IMAGE_FIELDS, image);
}

void image_unref(Image *image)
{
    g_rc_box_release_full(image, image_clear);
}

json_t *image_to_json(const Image *image)
{
    return fields_to_json(IMAGE_FIELDS, image);
}

Image *image_from_json(const json_t *object, Fd fd)
{
    Image *image = g_rc_box_new0(Image);
    image->fd = fd;
    fields_from_json(IMAGE_FIELDS, object, image);
    image->types = json_array();
    for (char **signature = image->signatures; *signature; signature++)
        json_array_append_new(image->types, json_loads(*signature, 0, NULL) ?: json_null());
    return image;
}
