// Records which spans or log records a destination has accepted, so that a later backfill sends only the others. Each session has an
// append-only file with one line per item, which contains only ids.

import { hash } from 'node:crypto'
import { appendFileSync, mkdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { acquireLock } from '../../index/lock.ts'
import { createWarnOnce } from '../../util/once.ts'
import { getErrorMessage } from '../../util/type-guards.ts'
import { warn } from '../output.ts'

export interface SentItem {
  sessionId: string
  key: string
}

const getBackfillDirectory = (home: string) => join(home, 'dsh-exporter', 'backfill')

/** Waits for any other backfill in `home`, which may be sending the same items. Returns undefined if it cannot lock. */
export async function lockSentItems(home: string): Promise<Disposable | undefined> {
  const path = join(getBackfillDirectory(home), 'lock')
  const timer = setTimeout(() => warn('waiting for another backfill to finish'), 1000)
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    return await acquireLock(path, Infinity)
  } catch {
    // `SentItemStore` reports a directory that cannot be written.
    return undefined
  } finally {
    clearTimeout(timer)
  }
}

export class SentItemStore {
  readonly #directory: string
  readonly #warn = createWarnOnce(warn)
  #cachedSession: { sessionId: string; lines: Set<string> } | undefined

  constructor(home: string, destinationId: string) {
    this.#directory = join(getBackfillDirectory(home), 'v1', destinationId)
  }

  /** Callers should group lookups by session: only the most recently read session file is cached. */
  has({ sessionId, key }: SentItem): boolean {
    if (this.#cachedSession?.sessionId !== sessionId)
      this.#cachedSession = { sessionId, lines: new Set(this.#readSessionFile(sessionId).split(/\s+/)) }
    return this.#cachedSession.lines.has(key)
  }

  add(acceptedItems: readonly SentItem[]): void {
    try {
      for (const [sessionId, items] of Map.groupBy(acceptedItems, ({ sessionId }) => sessionId)) {
        mkdirSync(this.#directory, { recursive: true, mode: 0o700 })
        // The leading newline terminates a partial line left by a killed process.
        appendFileSync(this.#getFilePath(sessionId), `\n${items.map(({ key }) => key).join('\n')}`, {
          mode: 0o600,
        })
      }
    } catch (error) {
      this.#warnOnce(error)
    }
  }

  #readSessionFile(sessionId: string): string {
    try {
      return readFileSync(this.#getFilePath(sessionId), 'utf8')
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') this.#warnOnce(error)
      return ''
    }
  }

  #getFilePath(sessionId: string): string {
    return join(this.#directory, hash('sha256', sessionId).slice(0, 32))
  }

  #warnOnce(error: unknown): void {
    this.#warn(`cannot access the record of sent spans, so spans may be sent twice: ${getErrorMessage(error)}`, 'disk')
  }
}
