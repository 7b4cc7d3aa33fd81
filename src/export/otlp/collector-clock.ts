// Measures the offset of the collector's clock from the `Date` header of its responses. Prometheus rejects samples that
// are far from its own time, and a collector in front of it has acknowledged them by then.
import { MINUTE_MS } from '../../util/calendar.ts'

/** Every store accepts a smaller error. */
const TOLERANCE_MS = 2 * MINUTE_MS
/** How long after the start of a probe an export still waits for its response. */
const PROBE_WAIT_MS = 1000

/** Changes if the host's clock is set, or if the host sleeps. */
const getWallClockOrigin = () => Date.now() - performance.now()

export class CollectorClock {
  /** The collector's time minus the host's, in whole minutes, so that every process on a host has the same value. */
  offsetMs = 0
  #measuredOrigin = -Infinity
  #probeWait: Promise<void> | undefined

  /** `date` is the header of a response to a request that took `durationMs`. */
  recordResponse(date: string | undefined, durationMs: number): void {
    this.#measuredOrigin = getWallClockOrigin()
    const offsetMs = Date.parse(date ?? '') - Date.now()
    if (Math.abs(offsetMs - this.offsetMs) > TOLERANCE_MS + durationMs)
      this.offsetMs = Math.abs(offsetMs) > TOLERANCE_MS ? Math.round(offsetMs / MINUTE_MS) * MINUTE_MS : 0
  }

  /** Calls `sendProbe`, which must not reject, unless the offset is current or a probe is in flight. */
  async measureOffset(sendProbe: () => Promise<unknown>): Promise<void> {
    if (Math.abs(getWallClockOrigin() - this.#measuredOrigin) < MINUTE_MS) return
    this.#probeWait ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, PROBE_WAIT_MS)
      void sendProbe().then(() => {
        clearTimeout(timer)
        this.#probeWait = undefined
        resolve()
      })
    })
    await this.#probeWait
  }
}
