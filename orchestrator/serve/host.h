/* The Host is what the server's runs share: its devices, their leases and quarantine list, and the
 * sandbox for uploaded problems. */
#pragma once

#include "orchestrator/process/loop.h"
#include "orchestrator/serve/request.h"

typedef struct {
    const ServeConfig *config;
    Children *children; /* not the loop's, since a signal must not end them */
    char *program;      /* this `cordon` */
    char *state;        /* the state directory, which for simulators is by default in the spool */
    json_t *devices;    /* as `cordon devices --json` last listed them */
    char *trouble;      /* why that listing failed, or NULL */
    GArray *askers;     /* who wait for the listing that is under way */

    Sandbox sandbox;      /* for the run of an uploaded problem, unless problems are trusted */
    char *upload_refusal; /* why no problem can be uploaded, or NULL */
} Host;

/* Fails if there is no device, or if candidates cannot be confined. */
Host *host_new(const ServeConfig *config, Loop *loop, GError **error);
void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* Fails if the request uploads a problem that cannot be confined here. */
bool host_accepts(const Host *host, const ServeRequest *request, GError **error);

/* Brings `devices` and `trouble` up to date, and then calls back. */
void host_list_devices(Host *host, void (*done)(void *data), void *data);

/* Makes the state directory of a run that is in the sandbox. It has a copy of the quarantine list,
 * so that the run avoids bad devices but cannot take good ones from other runs. */
bool host_make_private_state(const Host *host, const char *directory, GError **error);
