// A mock CUDA program. Its arguments are described at tracetest.MockCUDA.
#include "runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "script.h"

static uint32_t stream; // 0 for STREAM
static _Thread_local uint64_t gpu_free; // when the thread's stream will have run all its work

// Uses the rest of NVTX. The stacks of two domains cross.
static void annotate(void) {
  const void *domain = NVTX(NVTX_DOMAINS, NVTX_DOMAIN_CREATE_A, const void *, (const char *), "NCCL");
  const void *same = NVTX(NVTX_DOMAINS, NVTX_DOMAIN_CREATE_W, const void *, (const wchar_t *), L"NCCL");
  struct nvtx_attributes a = {.message_type = NVTX_REGISTERED};
  a.message = NVTX(NVTX_DOMAINS, NVTX_REGISTER_A, const void *, (const void *, const char *), domain, "bad \xff byte");
  NVTX(NVTX_DOMAINS, NVTX_DOMAIN_PUSH, int, (const void *, const struct nvtx_attributes *), domain, &a);
  push(NULL);
  NVTX(NVTX_DOMAINS, NVTX_DOMAIN_POP, int, (const void *), same);
  pop();
  pop();
  uint64_t id = NVTX(NVTX_CORE, NVTX_START_W, uint64_t, (const wchar_t *), L"a\u00e9\u20ac\U0001d11e");
  NVTX(NVTX_CORE, NVTX_END, void, (uint64_t), id);
  NVTX(NVTX_CORE, NVTX_MARK_A, void, (const char *), "done");
}

// For the argument "levels": pushes in the default domain (p) and another (P), pops
// (o, O), and prints what each call returned.
static void print_levels(const char *calls) {
  const void *domain = NVTX(NVTX_DOMAINS, NVTX_DOMAIN_CREATE_A, const void *, (const char *), "other");
  const struct nvtx_attributes a = {0};
  for (; *calls; calls++) {
    if (*calls == 'p') printf("%d ", push(""));
    if (*calls == 'o') printf("%d ", pop());
    if (*calls == 'P') printf("%d ", NVTX(NVTX_DOMAINS, NVTX_DOMAIN_PUSH, int, (const void *, const struct nvtx_attributes *), domain, &a));
    if (*calls == 'O') printf("%d ", NVTX(NVTX_DOMAINS, NVTX_DOMAIN_POP, int, (const void *), domain));
  }
  puts("");
  fflush(stdout);
}

static void kernel(struct begun c, const char *name, uint32_t graph, uint64_t node) {
  uint64_t start = gpu_free > c.time ? gpu_free : c.time;
  gpu_free = start + 1 + (uint64_t)kernel_us * 1000;
  add_kernel(c, (struct work){.name = name, .start = start, .end = gpu_free, .grid_x = grid_x, .graph = graph, .node = node,
                              .stream = stream});
}

void call_getter(void) { end_call(begin_call(GET_DEVICE), 0); }

void launch(const char *name) {
  struct begun c = begin_call(LAUNCH_KERNEL);
  kernel(c, name, 0, 0);
  end_call(c, 0);
}

// Launches a kernel in a range that names many requests. The text is plain, wide or in a domain.
static void serve_batch(long count, const char *form) {
  size_t size = 16 + (size_t)count * TRACEPARENT_BYTES;
  char *text = calloc(size, 1);
  wchar_t *wide = calloc(size, sizeof *wide);
  char *at = stpcpy(text, "decode");
  for (long i = 0; i < count; i++) at = print_traceparent(at, ++last_request);
  for (size_t i = 0; i < size; i++) wide[i] = text[i];
  struct nvtx_attributes a = {.message_type = NVTX_ASCII, .message = text};
  if (strstr(form, "wide")) a = (struct nvtx_attributes){.message_type = NVTX_WIDE, .message = wide};
  const void *domain = NULL;
  if (strstr(form, "domain")) domain = NVTX(NVTX_DOMAINS, NVTX_DOMAIN_CREATE_A, const void *, (const char *), "server");
  NVTX(NVTX_DOMAINS, NVTX_DOMAIN_PUSH, int, (const void *, const struct nvtx_attributes *), domain, &a);
  launch("_Z5scalePfi");
  NVTX(NVTX_DOMAINS, NVTX_DOMAIN_POP, int, (const void *), domain);
  free(text);
  free(wide);
}

// Launches kernels whose names are all new. They are never freed, as in CUPTI.
static void distinct_kernels(long count) {
  static char names[20000][16];
  for (long i = 0; i < count; i++) {
    snprintf(names[i], sizeof *names, "kernel_%d", (int)i % 20000);
    launch(names[i]);
  }
}

// Launches a graph of three kernels, of which only the second takes time.
static void launch_graph(void) {
  long duration = kernel_us;
  struct begun c = begin_call(GRAPH_LAUNCH);
  for (uint64_t node = 1; node <= 3; node++) {
    kernel_us = node == 2 ? duration : 0;
    kernel(c, node == 2 ? kernel_name : "quick", 2, node);
  }
  end_call(c, 0);
  kernel_us = duration;
}

// Goes on in another stream, which first waits for the work of this one.
static void follow(uint32_t next) {
  struct begun c = begin_call(EVENT_RECORD);
  ADD(0, event, .kind = KIND_EVENT, .correlation = c.id, .context = CONTEXT, .stream = stream ? stream : STREAM, .event = 6,
      .recording = c.id);
  end_call(c, 0);
  stream = next;
  c = begin_call(STREAM_WAIT_EVENT);
  ADD(0, sync, KIND_SYNC, 2, c.time, mock_now(), c.id, CONTEXT, stream, 6, c.id - 1);
  end_call(c, 0);
}

// Makes a record of every sort.
static void everything(void) {
  NVTX(NVTX_CORE, NVTX_NAME_THREAD_A, void, (uint32_t, const char *), (uint32_t)syscall(SYS_gettid), "main");
  NVTX(NVTX_RUNTIME, NAME_STREAM, void, (void *, const char *), (void *)STREAM, "compute");
  annotate();
  push("aten::mm, seq = 7");
  launch("_Z5scalePfi");
  pop();

  struct begun c = begin_call(MALLOC);
  ADD(0, memory, KIND_MEMORY, 1, 3, c.id, 0x7f00, 4096, mock_now(), 0, 0, 0);
  end_call(c, 0);
  end_call(begin_call(MALLOC), 2);
  c = begin_call(MEMCPY_ASYNC);
  ADD(0, copy, .kind = KIND_COPY, .direction = 1, .from = 2, .to = 3, .bytes = 4096, .start = c.time, .end = c.time + 1,
      .stream = STREAM, .correlation = c.id);
  end_call(c, 0);
  c = begin_call(MEMCPY_ASYNC);
  ADD(0, peer_copy, .kind = KIND_PEER_COPY, .direction = 10, .from = 3, .to = 3, .bytes = 64, .start = c.time,
      .end = c.time + 1, .stream = STREAM, .to_device = 1, .correlation = c.id);
  end_call(c, 0);
  c = begin_call(MEMSET_ASYNC);
  ADD(0, fill, .kind = KIND_MEMSET, .value = 255, .bytes = 16, .start = c.time, .end = c.time + 1, .stream = STREAM,
      .correlation = c.id, .memory = 3);
  end_call(c, 0);

  c = begin_call(EVENT_RECORD);
  ADD(0, event, .kind = KIND_EVENT, .correlation = c.id, .context = CONTEXT, .stream = STREAM, .event = 5, .recording = 1);
  end_call(c, 0);
  end_call(begin_call(EVENT_QUERY), 600);
  c = begin_call(STREAM_WAIT_EVENT);
  ADD(0, sync, KIND_SYNC, 2, c.time, mock_now(), c.id, CONTEXT, OTHER_STREAM, 5, 1);
  end_call(c, 0);

  end_call(begin_call(BEGIN_CAPTURE), 0);
  end_call(begin_call(LAUNCH_KERNEL), 0);
  end_call(begin_call(END_CAPTURE), 0);
  c = begin_call(GRAPH_LAUNCH);
  kernel(c, "first", 2, 11);
  kernel(c, "second", 2, 12);
  end_call(c, 0);
  launch("after");

  uint64_t t = mock_now();
  ADD(0, paging, KIND_PAGING, PAGING_GPU_FAULT, 3, t, t + 9, 0x8000, 0, 0, 0, 0, 1);
  ADD(0, paging, KIND_PAGING, PAGING_TO_DEVICE, 4096, t + 1, t + 5, 0x8000, 0, 0, 0, 0, 2);
  ADD(0, paging, KIND_PAGING, PAGING_CPU_FAULT, 0x401000, t + 2, 0, 0x8000, 0, 0, 0, 0, 1);
  c = begin_call(DEVICE_SYNCHRONIZE);
  ADD(0, sync, KIND_SYNC, 4, c.time, mock_now(), c.id, CONTEXT, (uint32_t)NONE, (uint32_t)NONE, (uint32_t)NONE);
  end_call(c, 0);
  c = begin_call(FREE);
  ADD(0, memory, KIND_MEMORY, MEMORY_RELEASE, 3, c.id, 0x7f00, 4096, mock_now(), 0, 0, 0);
  end_call(c, 0);
}

static void await_capture(bool on) {
  while (mock_hooks && mock_hooks->enabled(KIND_KERNEL) != on) sleep_ms(1);
}

static void synchronize(void) {
  struct begun c = begin_call(DEVICE_SYNCHRONIZE);
  while (mock_now() < gpu_free) sleep_ms(1);
  end_call(c, 0);
}

static void await_attach(void) {
  while (mock_hooks && !mock_hooks->attached()) sleep_ms(1);
}

// Synchronises until CUPTI is detached, as it waits for such a call.
static void await_detach(void) {
  for (; mock_hooks && mock_hooks->attached(); sleep_ms(1)) synchronize();
}

static void expect_attached(bool attached) {
  if (mock_hooks->attached() != attached) exit(72);
}

static void capture_stream(bool begin) {
  struct begun c = begin_call(begin ? BEGIN_CAPTURE : END_CAPTURE);
  mock_stream_captures += begin ? 1 : -1;
  end_call(c, 0);
}

// Makes launches that go into a graph.
static void capture_launches(long count) {
  for (long i = 0; i < count; i++) {
    struct begun c = begin_call(LAUNCH_KERNEL);
    if (mock_hooks) mock_hooks->create_node();
    end_call(c, 0);
  }
}

// Returns whether an argument needs no GPU, and if so does it.
static bool do_on_host(const char *verb, const char *text, long n) {
  if (IS("stream") && n) stream = (uint32_t)n, gpu_free = 0;
  else if (IS("push")) start_nvtx(), push(text);
  else if (IS("pop")) pop();
  else if (IS("levels")) start_nvtx(), print_levels(text);
  else return false;
  return true;
}

static bool do_on_gpu(const char *verb, const char *text, long n) {
  start_cuda();
  start_nvtx();
  if (IS("steps")) run_steps(n);
  else if (IS("batch")) serve_batch(n, text);
  else if (IS("distinct")) distinct_kernels(n);
  else if (IS("graph") && !*text) launch_graph();
  else if (IS("follow")) follow((uint32_t)n);
  else if (IS("everything")) everything();
  else if (IS("sync")) synchronize();
  else if (IS("graph")) capture_stream(strcmp(text, "begin") == 0);
  else if (IS("nodes")) capture_launches(n);
  else if (IS("stream")) NVTX(NVTX_RUNTIME, NAME_STREAM, void, (void *, const char *), (void *)STREAM, text);
  else if (IS("attached")) expect_attached(n);
  else if (IS("await") && strcmp(text, "attached") == 0) await_attach();
  else if (IS("await") && strcmp(text, "detached") == 0) await_detach();
  else if (IS("await")) await_capture(strcmp(text, "on") == 0);
  else if (IS("takeover") && mock_hooks) mock_hooks->take_over();
  else return IS("init") || IS("takeover");
  return true;
}

bool perform_for_vendor(const char *verb, const char *text, long n) {
  return do_on_host(verb, text, n) || do_on_gpu(verb, text, n);
}
