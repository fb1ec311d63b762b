#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// A launch and its kernel take about 65 bytes, so the queue holds about one second
// of launches at the highest rate that a program reaches.
#ifndef QUEUE_BYTES
#define QUEUE_BYTES (16 << 20)
#endif

enum {
  RESERVED_BYTES = 16 << 10, // for ticks and names, so that a full queue can still report its drops
  MAX_FIELDS = 24,
  MAX_VARINT = 10,
  MAX_HEAD = 3 + MAX_FIELDS * MAX_VARINT,
  // After a drop the queue takes no events until this much is free. That makes
  // one gap, where there would be a hole in every range.
  RECOVERY_BYTES = QUEUE_BYTES / 8,
};

// How long an exiting program waits for a kernspan that reads nothing.
static const int STALL_MS = 1000;

static int channel = -1;
static atomic_bool woken;

// The queue is a ring buffer, and "queued" and "sent" count bytes. Only the tracer
// thread advances "sent" or reads the bytes between the two, so it need not hold the
// lock while it sends them.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *ring;
static uint64_t queued, sent;

// The lock guards the account of records too.
static struct tally {
  uint64_t records, calls, work;
} made, dropped;
static bool recovering, finished;

// What has been dropped since the last WIRE_LOSS. No record enters the queue before
// that is reported, so kernspan never reads past a gap without knowing of it.
static struct loss {
  bool pending;
  uint64_t from, to;
  uint64_t range_time, range_thread; // of the first start or end of a range
} loss;

// Processes in different containers may have the same pid, so the file's name has a token too.
static uint64_t token;
static char account_file[192];

static bool is_own_user(int socket) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

// The socket's backlog fills while kernspan is stopped. A program does not wait for room, so it
// runs unrecorded, and a file tells kernspan so.
static void leave_word_of_refusal(const char *folder) {
  char path[sizeof account_file];
  snprintf(path, sizeof path, "%s/refused", folder);
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
}

bool channel_open(const char *folder) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder) >= (int)sizeof address.sun_path) return false;
  if (!ring && !(ring = malloc(QUEUE_BYTES))) return false;
  token = now(CLOCK_MONOTONIC);
  snprintf(account_file, sizeof account_file, "%s/exit-%d-%" PRIu64, folder, (int)getpid(), token);
  channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  bool connected = channel >= 0 && connect(channel, (struct sockaddr *)&address, sizeof address) == 0;
  if (connected && is_own_user(channel)) return true;
  if (!connected && errno == EAGAIN) leave_word_of_refusal(folder);
  channel_forget();
  return false;
}

void channel_forget(void) {
  if (channel >= 0) close(channel);
  channel = -1;
  queued = sent = 0;
  made = dropped = (struct tally){0};
  loss = (struct loss){0};
  recovering = finished = false;
  woken = false;
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void append(const void *bytes, size_t size) {
  size_t at = queued % QUEUE_BYTES;
  size_t first = size < QUEUE_BYTES - at ? size : QUEUE_BYTES - at;
  memcpy(ring + at, bytes, first);
  memcpy(ring, (const uint8_t *)bytes + first, size - first);
  queued += size;
}

// A record up to its text.
struct head {
  uint8_t bytes[MAX_HEAD];
  size_t size;
};

static void encode(struct head *head, int type, const uint64_t *fields, size_t count, size_t text_length) {
  uint8_t *end = head->bytes + 3;
  for (size_t i = 0; i < count; i++) {
    uint64_t v = fields[i];
    for (; v >= 0x80; v >>= 7) *end++ = (uint8_t)(v | 0x80);
    *end++ = (uint8_t)v;
  }
  head->size = (size_t)(end - head->bytes);
  size_t size = head->size - 2 + text_length;
  head->bytes[0] = (uint8_t)size;
  head->bytes[1] = (uint8_t)(size >> 8);
  head->bytes[2] = (uint8_t)type;
}

static void append_record(int type, const uint64_t *fields, size_t count, const char *text, size_t length) {
  struct head head;
  encode(&head, type, fields, count, length);
  append(head.bytes, head.size);
  if (length) append(text, length);
}

static bool is_event(int type) {
  return (type >= WIRE_CALL && type <= WIRE_RANGE_END) || (type >= WIRE_ROCM_CALL && type <= WIRE_ROCM_PAGING);
}

static void add_to(struct tally *tally, int type) {
  tally->records++;
  tally->calls += type == WIRE_CALL || type == WIRE_ROCM_CALL;
  tally->work += type == WIRE_KERNEL || type == WIRE_COPY || type == WIRE_MEMSET || type == WIRE_ROCM_KERNEL || type == WIRE_ROCM_COPY;
}

// Makes the pending loss include a time, unless that is 0.
static void lose_time(uint64_t time) {
  loss.pending = true;
  if (time && (!loss.from || time < loss.from)) loss.from = time;
  if (time > loss.to) loss.to = time;
}

static void note_drop(int type, const uint64_t *fields) {
  add_to(&dropped, type);
  lose_time(type == WIRE_EVENT ? 0 : fields[0]);
  bool of_range = type == WIRE_RANGE || type == WIRE_RANGE_END;
  if (of_range && (!loss.range_time || fields[0] < loss.range_time)) {
    loss.range_time = fields[0];
    loss.range_thread = fields[1];
  }
}

static void report_loss(void) {
  append_record(WIRE_LOSS,
                FIELDS(loss.from, loss.to, loss.range_time, loss.range_thread, dropped.records, dropped.calls, dropped.work),
                NO_TEXT);
  loss = (struct loss){0};
}

// Returns whether a record of a type may take so many bytes.
static bool admit(int type, size_t size) {
  uint64_t room = QUEUE_BYTES - (queued - sent);
  bool droppable = is_event(type) || type == WIRE_SYMBOL || type == WIRE_UNFINISHED || type == WIRE_GAUGE ||
                   type == WIRE_ROCM_QUEUED || type == WIRE_ROCM_RETIRED || type >= WIRE_PYTHON;
  if (!droppable) return size <= room;
  recovering = size + RESERVED_BYTES + (recovering ? RECOVERY_BYTES : 0) > room;
  return !recovering;
}

// Queues a record with those that go before it, or none of them. If the text was cut,
// cut points at the number of traceparents that were lost.
static bool put(int type, const uint64_t *fields, size_t count, const char *text, size_t length,
                const uint64_t *cut) {
  if (type != WIRE_MARK && type != WIRE_RANGE && length > WIRE_MAX_TEXT) length = WIRE_MAX_TEXT;
  size_t parts = length ? (length - 1) / WIRE_MAX_TEXT : 0; // in WIRE_TEXT records
  size_t rest = length - parts * WIRE_MAX_TEXT;
  struct head head;
  encode(&head, type, fields, count, rest);
  size_t at_most = (3 + parts) * MAX_HEAD + length; // with a WIRE_LOSS and a WIRE_CUT

  pthread_mutex_lock(&lock);
  bool fits = !finished && admit(type, at_most);
  if (is_event(type)) add_to(&made, type);
  if (fits) {
    if (loss.pending) report_loss();
    if (cut) append_record(WIRE_CUT, cut, 1, NO_TEXT);
    for (size_t i = 0; i < parts; i++) append_record(WIRE_TEXT, NULL, 0, text + i * WIRE_MAX_TEXT, WIRE_MAX_TEXT);
    append(head.bytes, head.size);
    if (rest) append(text + length - rest, rest);
  } else if (is_event(type)) {
    note_drop(type, fields);
  }
  pthread_mutex_unlock(&lock);
  return fits;
}

bool channel_put(int type, const uint64_t *fields, size_t count, const char *text, size_t length) {
  return put(type, fields, count, text, length, NULL);
}

bool channel_put_cut(int type, const uint64_t *fields, size_t count, const char *text, size_t length,
                     uint64_t traceparents) {
  return put(type, fields, count, text, length, &traceparents);
}

void channel_drop(int type, const uint64_t *fields) {
  pthread_mutex_lock(&lock);
  add_to(&made, type);
  note_drop(type, fields);
  pthread_mutex_unlock(&lock);
}

void channel_widen_loss(uint64_t from) {
  pthread_mutex_lock(&lock);
  lose_time(from);
  pthread_mutex_unlock(&lock);
}

void channel_send_token(void) { channel_put(WIRE_TOKEN, FIELDS(token), NO_TEXT); }

uint64_t channel_dropped(void) {
  pthread_mutex_lock(&lock);
  uint64_t n = dropped.records;
  pthread_mutex_unlock(&lock);
  return n;
}

enum progress { EMPTY, MORE, GONE };

// Sends as much as the socket takes at once.
static enum progress send_some(void) {
  pthread_mutex_lock(&lock);
  size_t at = sent % QUEUE_BYTES, size = queued - sent;
  pthread_mutex_unlock(&lock);
  if (size == 0) return EMPTY;
  if (size > QUEUE_BYTES - at) size = QUEUE_BYTES - at;
  ssize_t n = send(channel, ring + at, size, MSG_NOSIGNAL);
  if (n < 0) return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM ? MORE : GONE;
  pthread_mutex_lock(&lock);
  sent += (uint64_t)n;
  if (sent == queued) sent = queued = 0; // start again at the front, so later pages stay untouched
  pthread_mutex_unlock(&lock);
  return MORE;
}

bool channel_pump(uint64_t deadline) {
  for (uint64_t t; !woken && (t = now(CLOCK_MONOTONIC)) < deadline;) {
    enum progress progress = send_some();
    if (progress == GONE) return false;
    struct pollfd p = {channel, progress == MORE ? POLLIN | POLLOUT : POLLIN, 0};
    poll(&p, 1, (int)((deadline - t) / MILLISECOND) + 1);
    // kernspan writes a byte when capture changes. Otherwise the socket has been shut down.
    char bytes[64];
    if (p.revents & ~POLLOUT) return recv(channel, bytes, sizeof bytes, 0) > 0 || woken;
  }
  return true;
}

void channel_wake(void) {
  woken = true;
  shutdown(channel, SHUT_RD);
}

// Closes the queue with the final account and the goodbye. Returns whether they fit.
static bool close_queue(struct head *account, uint64_t dropped_by_vendor) {
  pthread_mutex_lock(&lock);
  finished = true;
  encode(account, WIRE_ACCOUNT, FIELDS(made.records, made.calls, made.work, dropped_by_vendor), 0);
  bool fits = admit(WIRE_ACCOUNT, 3 * MAX_HEAD);
  if (fits) {
    if (loss.pending) report_loss();
    append(account->bytes, account->size);
    append_record(WIRE_GOODBYE, NULL, 0, NO_TEXT);
  }
  pthread_mutex_unlock(&lock);
  return fits;
}

static bool leave_account(const struct head *account) {
  int file = open(account_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return false;
  bool written = write(file, account->bytes, account->size) == (ssize_t)account->size;
  close(file);
  return written;
}

// The program may exit before the queue is empty, and then the end of the stream is
// lost. So unless the socket takes all at once, the account first goes into a file.
// kernspan subtracts what it has received.
void channel_finish(uint64_t dropped_by_vendor) {
  struct head account;
  bool in_queue = close_queue(&account, dropped_by_vendor);
  enum progress progress = send_some();
  if (progress == MORE) progress = send_some();
  bool in_file = (progress != EMPTY || !in_queue) && leave_account(&account);

  struct pollfd p = {channel, POLLOUT, 0};
  while (progress == MORE && (progress = send_some()) == MORE && poll(&p, 1, STALL_MS) != 0) continue;
  if (in_file && in_queue && progress == EMPTY) unlink(account_file);
  // The descriptor stays open, or channel_wake could shut down another socket that reuses its number.
  shutdown(channel, SHUT_RDWR);
}
