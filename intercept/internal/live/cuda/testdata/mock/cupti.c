// A mock libcupti that keeps buffers as the real one does. A flush finishes each buffer's records in
// place and in order, and returns only the buffers that have no unfinished one. A forced
// flush returns all, and unfinished kernels have no times.
//
// MOCK_CUPTI_VERSION chooses the release, MOCK_CUPTI_REFUSAL is an error to answer
// with, and MOCK_CUPTI_DROPS a number of records to claim as dropped. Kernels whose
// correlation id is a multiple of MOCK_CUPTI_UNTIMED finish with no times. With
// MOCK_CUPTI_STRICT, reading a buffer that has not been returned aborts the program.
// MOCK_CUPTI_SUBSCRIBE is an error with which to refuse a subscriber, and MOCK_CUPTI_ATTACH_MS
// how long the first subscription takes.
//
// A detach loses all state, and correlation ids start again. The program aborts at a detach
// that would wait for the GPU or break a stream capture, and at any use of a detached CUPTI.
// It also aborts at a detach that follows an unrecorded launch of a graph that has been recorded.
#include "mock.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Every record has a slot of one size, with the mock's own notes at the end.
struct slot {
  _Atomic uint32_t kind; // with UNFINISHED until it is finished
  uint8_t rest[236];
  uint64_t finished;
  uint64_t future_kind;
};

struct buffer {
  struct buffer *next;
  struct slot *slots;
  size_t capacity, count;
  uint32_t thread; // 0 if shared
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers;
static lend_function *lend;
static take_function *take;
static bool per_thread;
static atomic_bool enabled[64], muted[FUNCTIONS];
static atomic_size_t dropped;
static _Thread_local const void *returned; // the buffer that this thread is giving back

static atomic_bool attached, capturing, follows_nodes;
static atomic_bool graph_recorded, graph_broken;
static _Atomic uint64_t calls_since; // when the runtime's calls were last enabled
static _Thread_local bool leaving_call;

static callback_function *_Atomic subscriber;
static atomic_bool followed[FUNCTIONS];

static int domain_of(uint32_t f) { return f < GET_DEVICE ? DOMAIN_DRIVER : DOMAIN_RUNTIME; }

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static int version(void) { return setting("MOCK_CUPTI_VERSION", 130000); }

static uint32_t this_thread(void) { return (uint32_t)syscall(SYS_gettid); }

static bool is_untimed(const struct slot *s) {
  if (s->future_kind != KIND_KERNEL) return false;
  uint32_t period = (uint32_t)setting("MOCK_CUPTI_UNTIMED", 0);
  return period && ((const struct kernel *)s)->correlation % period == 0;
}

// Returns whether all of b's records are finished.
static bool finish(struct buffer *b, bool forced) {
  uint64_t now = mock_now();
  for (struct slot *s = b->slots; s < b->slots + b->count; s++) {
    if (!(s->kind & UNFINISHED)) continue;
    if (s->finished > now && !forced) return false;
    if (s->finished > now || is_untimed(s)) memset((uint8_t *)s + offsetof(struct kernel, start), 0, 2 * sizeof(uint64_t));
    s->kind = (uint32_t)s->future_kind;
  }
  return true;
}

static void deliver(bool only_full, bool forced) {
  for (struct buffer **link = &buffers, *b; (b = *link);) {
    if ((only_full && b->count < b->capacity) || !finish(b, forced)) {
      link = &b->next;
      continue;
    }
    *link = b->next;
    returned = b->slots;
    take(NULL, 0, (uint8_t *)b->slots, b->capacity * sizeof *b->slots, b->count * sizeof *b->slots);
    returned = NULL;
    free(b);
  }
}

static struct buffer *buffer_with_room(void) {
  uint32_t thread = per_thread ? this_thread() : 0;
  struct buffer **link = &buffers;
  for (; *link; link = &(*link)->next)
    if ((*link)->thread == thread && (*link)->count < (*link)->capacity) return *link;
  uint8_t *data;
  size_t size, max_records;
  lend(&data, &size, &max_records);
  if (!data) return NULL;
  *link = malloc(sizeof **link);
  **link = (struct buffer){.slots = (struct slot *)data, .capacity = size / sizeof(struct slot), .thread = thread};
  return *link;
}

static void add(const void *record, size_t size, uint64_t finished) {
  uint32_t kind = ((const struct activity *)record)->kind;
  if (kind == KIND_KERNEL && ((const struct kernel *)record)->graph) {
    if (enabled[kind]) graph_recorded = true;
    graph_broken = graph_recorded && !enabled[kind];
  }
  if (!enabled[kind]) return;
  pthread_mutex_lock(&lock);
  struct buffer *b = enabled[kind] ? buffer_with_room() : NULL;
  if (b) {
    struct slot *s = &b->slots[b->count++];
    memcpy(s->rest, (const uint8_t *)record + sizeof kind, size - sizeof kind);
    // Before 12.8 these records end earlier, and whatever follows is another's.
    if (version() < VERSION_12_8 && kind == KIND_SYNC) ((struct sync *)s)->recording = 0xbad1;
    if (version() < VERSION_12_8 && kind == KIND_EVENT) ((struct event *)s)->recording = 0xbad2;
    s->finished = finished;
    s->future_kind = kind;
    s->kind = finished ? kind | UNFINISHED : kind;
    if (b->count == b->capacity) deliver(true, false);
  } else if (enabled[kind]) {
    dropped++;
  }
  pthread_mutex_unlock(&lock);
}

static void call(enum function f, uint32_t correlation, uint64_t start, uint32_t result) {
  uint32_t kind = domain_of(f) == DOMAIN_DRIVER ? KIND_DRIVER : KIND_RUNTIME;
  struct call r = {kind, f, start, mock_now(), (uint32_t)getpid(), this_thread(), correlation, result};
  if (!muted[f] && start >= calls_since) add(&r, sizeof r, 0);
}

static void call_back(enum function f, uint32_t site, uint32_t correlation) {
  callback_function *callback = followed[f] ? subscriber : NULL;
  leaving_call = site == SITE_EXIT;
  if (callback) callback(NULL, domain_of(f), f, &(struct callback){.site = site, .correlation = correlation});
  leaving_call = false;
  if (callback && f == DRIVER_GET_VERSION && !enabled[KIND_RUNTIME]) capturing = false;
}

static void create_node(void) {
  callback_function *callback = follows_nodes ? subscriber : NULL;
  if (callback) callback(NULL, DOMAIN_RESOURCE, RESOURCE_NODE_CREATED, NULL);
}

int cuptiSubscribe(void **handle, callback_function *callback, void *data) {
  (void)data;
  callback_function *none = NULL;
  int refusal = setting("MOCK_CUPTI_SUBSCRIBE", 0);
  if (refusal) return refusal;
  if (!atomic_compare_exchange_strong(&subscriber, &none, callback)) return ERROR_OTHER_SUBSCRIBER;
  attached = true;
  static atomic_flag subscribed_before = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&subscribed_before)) poll(NULL, 0, setting("MOCK_CUPTI_ATTACH_MS", 0));
  *handle = followed;
  return 0;
}

int cuptiUnsubscribe(void *handle) {
  if (handle != followed || !subscriber) abort();
  for (int f = 0; f < FUNCTIONS; f++) followed[f] = false;
  follows_nodes = false;
  subscriber = NULL;
  return 0;
}

int cuptiEnableCallback(uint32_t on, void *handle, int domain, uint32_t f) {
  if (subscriber && domain == DOMAIN_RESOURCE && f == RESOURCE_NODE_CREATED) {
    follows_nodes = on;
    return 0;
  }
  if (handle != followed || !subscriber || f >= FUNCTIONS || domain != domain_of(f)) abort();
  followed[f] = on;
  return 0;
}

int cuptiEnableDomain(uint32_t on, void *handle, int domain) {
  for (uint32_t f = 1; f < FUNCTIONS; f++)
    if (domain_of(f) == domain) cuptiEnableCallback(on, handle, domain, f);
  return 0;
}

int cuptiFinalize(void) {
  pthread_mutex_lock(&lock);
  if (!attached || buffers || graph_broken || (subscriber && !leaving_call) || mock_stream_captures > 0) abort();
  for (size_t kind = 0; kind < sizeof enabled / sizeof *enabled; kind++) enabled[kind] = false;
  if (subscriber) cuptiUnsubscribe(followed);
  attached = per_thread = graph_recorded = false;
  lend = NULL;
  take = NULL;
  mock_correlations = 0;
  pthread_mutex_unlock(&lock);
  return 0;
}

int cuptiActivityRegisterCallbacks(lend_function *l, take_function *t) {
  attached = true;
  pthread_mutex_lock(&lock);
  lend = l;
  take = t;
  dropped += (size_t)setting("MOCK_CUPTI_DROPS", 0);
  pthread_mutex_unlock(&lock);
  return setting("MOCK_CUPTI_REFUSAL", 0);
}

// As Kineto does, the other tool ignores the records in a buffer that it has not lent.
static uint8_t *other_buffer;
static int other_kernels;

static void other_lend(uint8_t **data, size_t *size, size_t *max_records) {
  *data = other_buffer = calloc(1, *size = 1 << 16);
  *max_records = 0;
}

static void other_take(void *context, uint32_t stream, uint8_t *data, size_t size, size_t used) {
  (void)context, (void)stream, (void)size;
  for (size_t at = 0; data == other_buffer && at < used; at += sizeof(struct slot))
    other_kernels += ((struct slot *)(data + at))->kind == KIND_KERNEL;
  free(data);
}

static void take_over(void) { cuptiActivityRegisterCallbacks(other_lend, other_take); }

// Kernels count as enabled once their calls are too, so that a program that waits for them misses nothing.
// They count as disabled once they are, or once the library has taken the id from which it ignores them.
static bool is_enabled(int kind) { return kind == KIND_KERNEL ? capturing : enabled[kind]; }
static bool is_followed(enum function f) { return followed[f]; }
static bool is_attached(void) { return attached; }

static void other_callback(void *data, int domain, uint32_t f, const struct callback *call) {
  (void)data, (void)domain, (void)f, (void)call;
}

int mock_start_profiler(void) {
  void *handle;
  int refusal = cuptiSubscribe(&handle, other_callback, NULL);
  if (refusal) return refusal;
  take_over();
  enabled[KIND_KERNEL] = true;
  return 0;
}

int mock_profiled_kernels(void) {
  pthread_mutex_lock(&lock);
  deliver(false, true);
  int kernels = other_kernels;
  pthread_mutex_unlock(&lock);
  return kernels;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork(void) { pthread_mutex_unlock(&lock); }

// Unlike the real one, this CUDA can start again in the child of a process that used it.
static void in_child(void) {
  enabled[KIND_PAGING] = false;
  buffers = NULL;
  after_fork();
}

__attribute__((constructor)) static void attach(void) {
  static const struct mock_hooks hooks = {
      add, call, call_back, take_over, is_enabled, is_attached, create_node, is_followed,
  };
  mock_hooks = &hooks;
  pthread_atfork(before_fork, after_fork, in_child);
}

int cuptiGetVersion(uint32_t *v) {
  *v = (uint32_t)version();
  return 0;
}

int cuptiGetCallbackName(int domain, uint32_t f, const char **name) {
  static const char *const names[FUNCTIONS] = {
      [DRIVER_GET_VERSION] = "cuDriverGetVersion",
      [DRIVER_LAUNCH_KERNEL] = "cuLaunchKernel",
      [GET_DEVICE] = "cudaGetDevice_v3020",
      [LAUNCH_KERNEL] = "cudaLaunchKernel_v7000",
      [MEMCPY_ASYNC] = "cudaMemcpyAsync_v3020",
      [MEMSET_ASYNC] = "cudaMemsetAsync_v3020",
      [MALLOC] = "cudaMalloc_v3020",
      [FREE] = "cudaFree_v3020",
      [EVENT_RECORD] = "cudaEventRecord_v3020",
      [EVENT_QUERY] = "cudaEventQuery_v3020",
      [STREAM_WAIT_EVENT] = "cudaStreamWaitEvent_v3020",
      [DEVICE_SYNCHRONIZE] = "cudaDeviceSynchronize_v3020",
      [BEGIN_CAPTURE] = "cudaStreamBeginCapture_v10000",
      [END_CAPTURE] = "cudaStreamEndCapture_v10000",
      [GRAPH_LAUNCH] = "cudaGraphLaunch_v10000",
  };
  if (f >= FUNCTIONS || domain != domain_of(f)) return 1;
  *name = names[f];
  return 0;
}

int cuptiGetResultString(int result, const char **text) {
  (void)result;
  *text = "CUPTI_ERROR_MOCK";
  return 0;
}

int cuptiSetThreadIdType(int type) { return type != THREAD_ID_SYSTEM; }

int cuptiActivitySetAttribute(int attribute, size_t *size, void *value) {
  (void)size;
  attached = true;
  if (attribute != ATTRIBUTE_BUFFER_PER_THREAD) return 0;
  per_thread = version() > 20 && *(uint8_t *)value;
  return !per_thread;
}

int cuptiActivityEnable(int kind) {
  for (int f = 0; kind == KIND_RUNTIME && f < FUNCTIONS; f++) muted[f] = false;
  if (!lend) abort();
  if (kind == KIND_DRIVER) calls_since = mock_now();
  enabled[kind] = true;
  if (kind == KIND_RUNTIME) capturing = true;
  return 0;
}

int cuptiActivityDisable(int kind) {
  if (!attached) abort();
  enabled[kind] = false;
  if (kind == KIND_KERNEL) capturing = false;
  return 0;
}

int cuptiActivityEnableRuntimeApi(uint32_t f, uint8_t on) {
  muted[f] = !on;
  return 0;
}

int cuptiActivityEnableDriverApi(uint32_t f, uint8_t on) { return cuptiActivityEnableRuntimeApi(f, on); }

int cuptiActivityFlushAll(uint32_t flags) {
  if (!attached) abort();
  pthread_mutex_lock(&lock);
  deliver(false, flags == FLUSH_FORCED);
  pthread_mutex_unlock(&lock);
  return 0;
}

int cuptiActivityGetNextRecord(uint8_t *data, size_t used, struct activity **record) {
  if (data != returned && setting("MOCK_CUPTI_STRICT", 0)) abort();
  struct slot *next = *record ? (struct slot *)*record + 1 : (struct slot *)data;
  if ((uint8_t *)(next + 1) > data + used) return 12;
  if (!next->kind || next->kind & UNFINISHED) return 21;
  *record = (struct activity *)next;
  return 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *n) {
  (void)context, (void)stream;
  if (!attached) abort();
  *n = atomic_exchange(&dropped, 0);
  return 0;
}

int cuptiActivityConfigureUnifiedMemoryCounter(struct paging_config *counters, uint32_t count) {
  return !counters || count == 0;
}

static void name_stream(void *stream, const char *text) {
  if (!attached) abort();
  add(&(struct name){KIND_NAME, OBJECT_STREAM, 0, 1, (uint32_t)(uintptr_t)stream, text}, sizeof(struct name), 0);
}

// Like the real one, it takes every function that it is offered.
int InitializeInjectionNvtx2(nvtx_exports *exports) {
  const struct nvtx_callbacks *callbacks = exports(NVTX_CALLBACKS);
  for (int module = NVTX_CORE; module <= NVTX_DOMAINS; module++) {
    nvtx_function **table;
    unsigned size;
    if (!callbacks->get_table(module, &table, &size)) return 0;
    for (unsigned i = 1; i < size; i++) *table[i] = module == NVTX_RUNTIME ? (nvtx_function)name_stream : abort;
  }
  return 1;
}
