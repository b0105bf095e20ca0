/* libspark: runs a lab of NVIDIA DGX Sparks on central NFS storage. */
#ifndef SPARK_H
#define SPARK_H

/* Failures are classed by their remedy. The values are sparklab's exit codes. */
typedef enum spark_status {
    SPARK_OK = 0,
    SPARK_FAILED = 1,   /* something outside went wrong */
    SPARK_INVALID = 2,  /* bad input; nothing changed */
    SPARK_MISMATCH = 3, /* the lab does not match the records */
    SPARK_REFUSED = 4,  /* a safety rule said no; what was refused is unchanged */
} spark_status;

#endif
