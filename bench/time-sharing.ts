// Runs processes in alternating time slices, so that a change in the machine's speed affects all of them equally. A
// virtual machine's speed can vary by tens of percent from one second to the next, which hides a small difference
// between consecutive runs.
import { setTimeout as sleep } from 'node:timers/promises'
import type { ManagedProcess, ProcessResult } from '../test/support/process.ts'

const TIME_SLICE_MS = 25

/** A process that is stopped outside its time slices. Its clock advances only during them. */
export class TimeSharedProcess {
  result: ProcessResult | undefined
  elapsedMs = 0
  readonly #start: () => Promise<ManagedProcess>
  readonly #timers = new Set<{ dueMs: number; resolve(): void }>()
  #process: ManagedProcess | undefined
  #sliceStartMs: number | undefined

  constructor(start: () => Promise<ManagedProcess>) {
    this.#start = start
  }

  /** Resolves when the process has run for another `delayMs`, which must be at least `TIME_SLICE_MS`. */
  waitForRunTime(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.#timers.add({ dueMs: this.#readClock() + delayMs, resolve }))
  }

  async runSlice(): Promise<void> {
    this.#sliceStartMs = performance.now()
    if (this.#process) this.#process.kill('SIGCONT')
    else this.#process = await this.#start()
    for (const timer of this.#timers) {
      const remainingMs = timer.dueMs - this.elapsedMs
      if (remainingMs <= TIME_SLICE_MS && this.#timers.delete(timer))
        setTimeout(timer.resolve, Math.max(0, remainingMs))
    }
    this.result = await Promise.race([this.#process.exited, sleep(TIME_SLICE_MS, undefined)])
    this.#process.kill('SIGSTOP')
    this.elapsedMs = this.#readClock()
    this.#sliceStartMs = undefined
  }

  #readClock(): number {
    return this.elapsedMs + (this.#sliceStartMs === undefined ? 0 : performance.now() - this.#sliceStartMs)
  }
}

/** Runs `processes` round-robin until all of them have exited. */
export async function runTimeShared(processes: TimeSharedProcess[]): Promise<void> {
  while (processes.some(({ result }) => !result))
    for (const sharedProcess of processes) if (!sharedProcess.result) await sharedProcess.runSlice()
}
