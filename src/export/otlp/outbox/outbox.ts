// The directory that stores unsent data. All dsh processes with the same home share it.
import { readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { getErrorMessage } from '../../../util/type-guards.ts'
import { writeFileAtomic } from '../../../util/write-file-atomic.ts'
import type { Destination } from '../destination.ts'
import type { ExportDiagnostics } from '../diagnostics.ts'
import { SIGNALS } from '../signals/index.ts'
import { getOutboxDirectory, MAX_AGE_MS, MAX_BYTES, MAX_UNATTEMPTED_AGE_MS } from './directory.ts'
import { DropLog } from './drop-log.ts'
import {
  createFileId,
  formatFileName,
  getOutboxAddress,
  LeaseChecker,
  type OutboxFileName,
  parseFileName,
} from './file-names.ts'
import { decodeFile } from './format.ts'
import { LeasedFile, type OutboxStorage } from './leased-file.ts'
import { recordLostItems } from './lost-items.ts'

const PROBE_BYTES = 8192

export interface OutboxFile extends OutboxFileName {
  bytes: number
  writtenAt: number
}

/** What `prune` needs to know of a forwarder. */
interface ForwardingStatus {
  acceptsFile(name: OutboxFileName): boolean
  hasFailed(name: OutboxFileName): boolean
}

export const sumFileBytes = (files: readonly OutboxFile[]) => files.reduce((sum, { bytes }) => sum + bytes, 0)

/** No method rejects: file system errors are reported in a single warning. */
export class Outbox implements OutboxStorage {
  readonly directory: string
  readonly dropLog: DropLog
  /** True after a file system error. An empty listing may then not mean that the outbox is empty. */
  hasFailed = false
  readonly #home: string
  readonly #diagnostics: ExportDiagnostics
  readonly #leaseChecker = new LeaseChecker()
  #queue: Promise<unknown> = Promise.resolve()

  constructor(home: string, diagnostics: ExportDiagnostics) {
    this.directory = getOutboxDirectory(home)
    this.dropLog = new DropLog(home)
    this.#home = home
    this.#diagnostics = diagnostics
  }

  /**
   * Runs tasks serially, so that writes stay ordered and a slow disk occupies only one thread of the pool shared with
   * dsh.
   */
  runExclusive<Result>(task: () => Promise<Result>): Promise<Result | undefined> {
    const result = this.#queue.then(task).catch((error) => void this.reportError(error))
    this.#queue = result
    return result
  }

  reportError(error: unknown): void {
    this.hasFailed = true
    const reason = (error as NodeJS.ErrnoException | undefined)?.code ?? getErrorMessage(error)
    this.#diagnostics.warnOnce(
      `cannot use the outbox in ${this.directory} (${reason}); data that is unsent at exit may be lost`,
      'disk',
    )
  }

  /**
   * Writes and removes a probe file, to detect write errors. The file is not empty, because creating an empty file can
   * succeed on a full disk.
   */
  async probeWriteAccess(): Promise<void> {
    const probePath = join(this.directory, `probe-${createFileId()}`)
    await this.runExclusive(() =>
      writeFileAtomic(probePath, `${probePath}.draft`, ' '.repeat(PROBE_BYTES)).then(() => rm(probePath)),
    )
  }

  /** Call with the `items` of the file `name` that will never be delivered. */
  recordLostItems(name: OutboxFileName, items: readonly unknown[]): void {
    recordLostItems(this.#home, name, items, (error) =>
      this.#diagnostics.warnOnce(
        `cannot record the dropped data, so backfill needs --resend: ${getErrorMessage(error)}`,
        'lost',
      ),
    )
  }

  /** Returns a handle for a new file, which is created on the first write. */
  createFile(destination: Destination): LeasedFile {
    return new LeasedFile(this, { id: createFileId(), ...getOutboxAddress(destination) })
  }

  isLeased(name: OutboxFileName): boolean {
    return this.#leaseChecker.isLeased(name)
  }

  /** Leases the file. Returns undefined if another process holds the lease. */
  async claim(name: OutboxFileName): Promise<LeasedFile | undefined> {
    const file = new LeasedFile(this, name)
    return !this.isLeased(name) && (await file.claim()) ? file : undefined
  }

  async list(): Promise<OutboxFileName[]> {
    const names = await this.runExclusive(() =>
      readdir(this.directory).catch((error) => (error.code === 'ENOENT' ? [] : Promise.reject(error))),
    )
    return (names ?? []).sort().flatMap((name) => parseFileName(name) ?? [])
  }

  /** Returns all files with their size and modification time, oldest first. */
  async listWithStats(): Promise<OutboxFile[]> {
    const files: OutboxFile[] = []
    for (const name of await this.list()) {
      // A file renamed since the listing is skipped, and is included in the next call.
      const stats = await this.runExclusive(() =>
        stat(join(this.directory, formatFileName(name))).catch(() => undefined),
      )
      if (stats?.isFile()) files.push({ ...name, bytes: stats.size, writtenAt: stats.mtimeMs })
    }
    return files.sort((a, b) => a.writtenAt - b.writtenAt)
  }

  /**
   * Removes files beyond `MAX_BYTES`, oldest first, and files beyond `MAX_AGE_MS` that one of `forwarders` has failed
   * to export. Returns the remaining files.
   */
  async prune(forwarders: readonly ForwardingStatus[]): Promise<OutboxFile[]> {
    const isExpired = (file: OutboxFile, ageMs = Date.now() - file.writtenAt) =>
      forwarders.some((forwarder) => forwarder.acceptsFile(file))
        ? ageMs > MAX_AGE_MS && forwarders.some((forwarder) => forwarder.hasFailed(file))
        : ageMs > MAX_UNATTEMPTED_AGE_MS
    const files = await this.listWithStats()
    const retainedFiles: OutboxFile[] = []
    let bytes = sumFileBytes(files)
    for (const entry of files) {
      const reason = isExpired(entry) ? 'age' : bytes > MAX_BYTES ? 'size' : undefined
      const file = (reason || entry.isTemporary) && (await this.claim(entry))
      if (!file) {
        if (!entry.isTemporary) retainedFiles.push(entry)
        continue
      }
      if (reason && !entry.isTemporary) {
        const { codec } = SIGNALS[entry.signal]
        const stored = decodeFile(codec, (await file.read()) ?? '')
        if (Array.isArray(stored?.snapshot)) this.recordLostItems(entry, stored.snapshot)
        this.#diagnostics.recordDroppedFile(reason)
        this.#diagnostics.recordDrop({
          signal: entry.signal,
          ...(stored ? { reason, count: codec.countItems(stored.snapshot) } : { reason: 'unreadable', count: 1 }),
        })
      }
      await file.remove()
      bytes -= entry.bytes
    }
    return retainedFiles
  }
}
