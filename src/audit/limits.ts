// Bounds the memory of a session's audit. Live sessions and reports use the same limits.

/** The maximum number of subjects per rule. */
export const MAX_SUBJECTS = 200

/** Counts by name, for at most `MAX_SUBJECTS` names. */
export class BoundedCounter extends Map<string, number> {
  /** Returns the new count, or 0 if `name` is new and the limit has been reached. */
  incrementCount(name: string): number {
    const previousCount = this.get(name)
    if (previousCount === undefined && this.size >= MAX_SUBJECTS) return 0
    const count = (previousCount ?? 0) + 1
    this.set(name, count)
    return count
  }
}

/** A streak or a loop that reaches this multiple of its threshold remains a warning after the agent recovers. */
export const PERSISTENT_WARNING_FACTOR = 3
