// The bounded FIFO queue between dsh's listeners and the session pipeline. It processes entries in short slices once
// the event loop is idle, which is when dsh waits for its model or a tool.

export const MAX_QUEUE_LENGTH = 4096
/** At this length the slices start although the event loop is busy, so that the queue rarely reaches its bound. */
const HIGH_WATER_MARK = MAX_QUEUE_LENGTH / 4
const TIME_SLICE_MS = 2
/** The event loop counts as idle if it was waiting for at least half of this interval. */
const IDLE_CHECK_INTERVAL_MS = 20
/** The slices start after this delay even if the event loop is never idle. */
const MAX_DELAY_MS = 2000

export class EventQueue<Entry extends object> {
  readonly #entries: Entry[] = []
  readonly #processEntry: (entry: Entry) => void
  readonly #supersedes: ((entry: Entry, previous: Entry) => boolean) | undefined
  readonly #preparations: Iterator<void>[] = []
  #idleTimer: NodeJS.Timeout | undefined
  #nextSlice: NodeJS.Immediate | undefined
  #isProcessing = false
  #isInScheduledSlice = false

  /**
   * `processEntry` receives each entry once, in order, and must not throw. If `supersedes` returns true for a new entry
   * and the last queued one, the new entry replaces that one.
   */
  constructor(processEntry: (entry: Entry) => void, supersedes?: (entry: Entry, previous: Entry) => boolean) {
    this.#processEntry = processEntry
    this.#supersedes = supersedes
  }

  /** Appends `entry`. At `MAX_QUEUE_LENGTH` it also processes one slice synchronously, so nothing is dropped. */
  push(entry: Entry): void {
    const previous = this.#entries.at(-1)
    if (previous && this.#supersedes?.(entry, previous)) this.#entries.pop()
    const length = this.#entries.push(entry)
    if (length >= MAX_QUEUE_LENGTH) this.#processEntries(TIME_SLICE_MS)
    else if (length >= HIGH_WATER_MARK) this.#scheduleSlice()
    else if (!this.#idleTimer && !this.#nextSlice) this.#waitForIdle(performance.now() + MAX_DELAY_MS)
  }

  /**
   * Makes the scheduled slices run `steps` before any further entry. The steps may only make entries faster to process:
   * synchronous processing does not wait for them. They must not throw.
   */
  addPreparation(steps: Iterator<void>): void {
    if (this.#isInScheduledSlice) this.#preparations.push(steps)
  }

  /** Synchronously processes every entry. Does nothing if called from `processEntry`. */
  drain(): void {
    this.#processEntries(Infinity)
  }

  #waitForIdle(deadline: number): void {
    const initialUtilization = performance.eventLoopUtilization()
    this.#idleTimer = setTimeout(() => {
      const isIdle = performance.eventLoopUtilization(initialUtilization).utilization <= 0.5
      if (isIdle || performance.now() >= deadline) this.#runScheduledSlice()
      else this.#waitForIdle(deadline)
    }, IDLE_CHECK_INTERVAL_MS).unref()
  }

  /** The immediate stays referenced: an unreferenced one would not run until other work wakes the event loop. */
  #scheduleSlice(): void {
    this.#nextSlice ??= setImmediate(() => this.#runScheduledSlice())
  }

  #runScheduledSlice(): void {
    this.#isInScheduledSlice = true
    this.#processEntries(TIME_SLICE_MS)
    this.#isInScheduledSlice = false
    if (this.#preparations.length > 0) this.#scheduleSlice()
  }

  /** Runs one preparation step or processes one entry. Returns false if there is neither. */
  #processNext(): boolean {
    const steps = this.#isInScheduledSlice ? this.#preparations[0] : undefined
    if (steps) {
      if (steps.next().done) this.#preparations.shift()
      return true
    }
    const entry = this.#entries.shift()
    if (entry) this.#processEntry(entry)
    return entry !== undefined
  }

  /** Processes at least one entry or step, and starts no other after `budgetMs`. Schedules a slice for the remainder. */
  #processEntries(budgetMs: number): void {
    if (this.#isProcessing) return
    this.#isProcessing = true
    const deadline = performance.now() + budgetMs
    while (this.#processNext()) if (performance.now() >= deadline) break
    this.#isProcessing = false
    clearTimeout(this.#idleTimer)
    clearImmediate(this.#nextSlice)
    this.#idleTimer = this.#nextSlice = undefined
    if (this.#entries.length > 0) this.#scheduleSlice()
  }
}
