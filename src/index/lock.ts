// A lock between processes.

import { rmSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { openDatabase } from './sql.ts'

const LOCK_POLL_INTERVAL_MS = 20
const SQLITE_BUSY = 5

/** Locks an empty database, because the operating system releases that lock even if the process is killed. */
export async function acquireLock(path: string, timeoutMs: number): Promise<Disposable> {
  const deadline = performance.now() + timeoutMs
  for (let isReplaced = false; ;) {
    const lock = openDatabase(path)
    try {
      lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE')
      return lock
    } catch (error) {
      lock.close()
      const isBusy = (error as { errcode?: number }).errcode === SQLITE_BUSY
      if (isBusy ? performance.now() > deadline : isReplaced) throw error
      if (isBusy) await setTimeout(LOCK_POLL_INTERVAL_MS)
      else rmSync(path)
      isReplaced ||= !isBusy
    }
  }
}
