/* What runs change in a private folder. It is an overlay of three layers: the host's folder, the
 * changes kept from earlier runs, and this run's own. Two overlays must never share an upper layer,
 * so each run has one, which is merged into the kept layer when the run is over. The caller holds
 * the store's lock. */
#pragma once

#include "copies/folder.h"

struct run_layer {
    struct folder_copy kept;
    const char *parent; /* the folder that holds each run's layer */
    /* layer_begin fills in the rest. */
    const char *folder, *upper, *work;
    strings sampled; /* sorted entries whose base is the version that the host had at the start */
    int lock;
};

/* Merges in the layers that killed runs left, renews the kept layer, and makes this run's. */
int layer_begin(struct pool *pool, const char *run, struct run_layer *layer, struct error *err);
/* Removes the work folder of the layer's last mount, which takes a while. */
void layer_tidy(const struct run_layer *layer);
/* Merges the run's layer into the kept one. What cannot be merged stays for the next run. */
void layer_end(struct run_layer *layer);
