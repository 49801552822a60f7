#pragma once

// Points the functions of mpi.h at a library that is open in the global scope. It returns NULL, or the name of a
// symbol that the library lacks.
const char *ncclrun_mpi_bind(void *library, int is_open_mpi);
