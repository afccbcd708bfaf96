#define SKIP_PAST(index, ...) if (index >= __VA_ARGS__) return
