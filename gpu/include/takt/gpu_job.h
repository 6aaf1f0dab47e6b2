/* For a program that runs under `takt gpu run`. Otherwise the calls do nothing. It is C, and needs no library of takt's.
 *
 * With --budget and --period, mark each job, so that other programs are off the device when the next one comes:
 *
 *   takt_gpu_begin_job();
 *   infer();                // launches, and waits for the result
 *   takt_gpu_end_job();
 *
 * To take turns with other iterative programs, mark the end of each iteration:
 *
 *   train_one_batch();
 *   if (takt_gpu_iteration(save, &model)) return 0;  // It is saved, and will be started again on another GPU.
 */
#ifndef TAKT_GPU_JOB_H
#define TAKT_GPU_JOB_H

#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN(modernize-use-nullptr,*-implicit-*-conversion): it is C too. */
/* The layer exports only the driver's names, so it hands these calls out as the driver does its own. */
static inline int takt_gpu_find(const char* name, void* call) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = driver ? dlsym(driver, "cuGetProcAddress") : driver;
  int (*find)(const char*, void*, int, unsigned long long);
  memcpy(&find, &symbol, sizeof find);
  return symbol && find(name, call, 11030, 0) == 0;
}

static inline int takt_gpu_call(const char* name) {
  void (*call)(void) = 0;
  if (!takt_gpu_find(name, &call) || !call) return 0;
  call();
  return 1;
}

/* Waits here while it is another program's turn. To move the program, takt calls `save`, if that is not null. That
 * returns 0 once the program can go on from what it has saved. This then returns 1, and the program is to end. */
static inline int takt_gpu_iteration(int (*save)(void* state), void* state) {
  int (*call)(int (*)(void*), void*) = 0;
  return takt_gpu_find("takt_gpu_iteration", &call) && call ? call(save, state) : 0;
}
/* NOLINTEND(modernize-use-nullptr,*-implicit-*-conversion) */

/* Both return 1 under `takt gpu run`, and else 0. */
static inline int takt_gpu_begin_job(void) { return takt_gpu_call("takt_gpu_begin_job"); }
static inline int takt_gpu_end_job(void) { return takt_gpu_call("takt_gpu_end_job"); }

#endif
