#include "platforms/cuda/poison/origin.h"

/* The interpreter that loads this library defines these, as it does for an extension module. They
 * are the same in every Python since 3.9, so no Python.h ties the library to one version. */
typedef struct PyObject PyObject;
int Py_IsInitialized(void);
void *PyGILState_GetThisThreadState(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int state);
void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *PyEval_GetFrame(void);
PyObject *PyFrame_GetBack(PyObject *frame);
PyObject *PyFrame_GetCode(PyObject *frame);
int PyFrame_GetLineNumber(PyObject *frame);
PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
PyObject *PyUnicode_EncodeFSDefault(PyObject *text);
char *PyBytes_AsString(PyObject *bytes);
void PyErr_Clear(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PyObject, Py_DecRef)

static GQuark describe(PyObject *frame, const char *skipped)
{
    g_autoptr(PyObject) code = PyFrame_GetCode(frame);
    g_autoptr(PyObject) name = PyObject_GetAttrString(code, "co_filename");
    g_autoptr(PyObject) encoded = name ? PyUnicode_EncodeFSDefault(name) : NULL;
    if (!encoded) {
        PyErr_Clear();
        return 0;
    }
    const char *file = PyBytes_AsString(encoded);
    if (g_str_has_prefix(file, skipped))
        return 0;
    g_autofree char *text = g_strdup_printf("%s:%d", file, PyFrame_GetLineNumber(frame));
    return g_quark_from_string(text);
}

GQuark origin_find(const char *skipped)
{
    if (!Py_IsInitialized() || !PyGILState_GetThisThreadState())
        return 0;
    int state = PyGILState_Ensure();
    GQuark origin = 0;
    PyObject *frame = PyEval_GetFrame();
    Py_IncRef(frame);
    while (frame) {
        origin = describe(frame, skipped);
        PyObject *caller = origin ? NULL : PyFrame_GetBack(frame);
        Py_DecRef(frame);
        frame = caller;
    }
    PyGILState_Release(state);
    return origin;
}
