// Periodically saves a running instance's unsent data to the outbox, so that killing the process loses only the last
// few seconds. Also polls for the files left by other instances.
import { push as metrics } from '../../../signals/metrics/catalog/push.ts'
import type { GaugePoint } from '../../../signals/metrics/definition.ts'
import { formatCount } from '../../../util/format.ts'
import type { ExportChannel } from '../channel.ts'
import { getDestinationId } from '../destination.ts'
import type { ExportDiagnostics } from '../diagnostics.ts'
import type { ResourceInfo } from '../resource.ts'
import { SIGNALS } from '../signals/index.ts'
import { matchesEndpoint } from './file-names.ts'
import { encodeFile } from './format.ts'
import type { LeasedFile } from './leased-file.ts'
import { Outbox, type OutboxFile, sumFileBytes } from './outbox.ts'

const SAVE_INTERVAL_MS = 3000

/** The outbox is pruned less often as it grows: one extra interval for each multiple of this many files. */
const FILES_PER_INTERVAL = 100

/** The file that contains the snapshot of a channel's queue. */
interface SnapshotFile {
  file: LeasedFile
  savedRevision?: number
}

export class OutboxWriter {
  readonly outbox: Outbox
  readonly #resourceInfo: ResourceInfo
  readonly #diagnostics: ExportDiagnostics
  readonly #snapshotFiles = new Map<ExportChannel, SnapshotFile>()
  readonly #timer: NodeJS.Timeout
  #currentSave: Promise<boolean> = Promise.resolve(true)
  #nextSave: Promise<boolean> | undefined
  #pendingFiles: OutboxFile[] | undefined
  #intervalsUntilPrune = 0

  constructor(home: string, resourceInfo: ResourceInfo, diagnostics: ExportDiagnostics) {
    this.outbox = new Outbox(home, diagnostics)
    this.#resourceInfo = resourceInfo
    this.#diagnostics = diagnostics
    this.#timer = setInterval(() => this.save().then(() => this.#pollOutbox()), SAVE_INTERVAL_MS).unref()
    queueMicrotask(() => this.#pollOutbox())
  }

  /** Call in the same event loop iteration as the constructor. */
  register(channel: ExportChannel): void {
    this.#snapshotFiles.set(channel, { file: this.outbox.createFile(channel.destination) })
  }

  /** Updates the snapshots, after any save in progress. Returns false if a write fails. */
  save(): Promise<boolean> {
    this.#nextSave ??= this.#currentSave.then(() => {
      this.#nextSave = undefined
      const saves = Array.from(this.#snapshotFiles, (entry) => this.#saveSnapshot(...entry).catch(() => false))
      const dropsSaved = this.outbox.runExclusive(async () => this.#saveDrops())
      this.#currentSave = Promise.all([dropsSaved, ...saves]).then(([, ...results]) => results.every(Boolean))
      return this.#currentSave
    })
    return this.#nextSave
  }

  /**
   * Call after each export attempt. A snapshot that still contained accepted data would be resent if the process were
   * killed.
   */
  onAttempt(channel: ExportChannel): void {
    if (this.#snapshotFiles.get(channel)?.file.exists) void this.save()
  }

  collectGauges(): GaugePoint[] {
    const pendingFiles = this.#pendingFiles
    if (!pendingFiles) return []
    return [...this.#snapshotFiles.keys()].flatMap(({ destination, consumer }): GaugePoint[] => {
      const id = getDestinationId(destination)
      const destinationFiles = pendingFiles.filter((file) => file.destination === id)
      // A snapshot is rewritten repeatedly, so its modification time understates the age of its content.
      const ageMs = destinationFiles[0] ? Math.max(Date.now() - destinationFiles[0].writtenAt, consumer.failingMs) : 0
      return [
        [metrics.outboxSize, sumFileBytes(destinationFiles), [destination.signal]],
        [metrics.outboxAge, ageMs / 1000, [destination.signal]],
      ]
    })
  }

  stopPolling(): void {
    clearInterval(this.#timer)
  }

  /** Saves the unsent data and releases its files for the next instance. Returns false if a write fails. */
  async saveAndRelease(): Promise<boolean> {
    const isSaved = await this.save()
    const releases = Array.from(this.#snapshotFiles, ([channel, { file }]) => file.release(channel.isUnacknowledged))
    this.#snapshotFiles.clear()
    await Promise.all(releases)
    return isSaved
  }

  /** Like `saveAndRelease`, for process exit. */
  saveAndReleaseSync(): void {
    const saves = Array.from(this.#snapshotFiles, ([channel, { file }]) => () => {
      const snapshot = channel.queue.getSnapshot()
      const text = snapshot === undefined ? undefined : this.#encode(channel, snapshot)
      file.replaceAndReleaseSync(text, channel.isUnacknowledged)
    })
    this.#snapshotFiles.clear()
    for (const save of [...saves, () => this.#saveDrops()]) {
      try {
        save()
      } catch (error) {
        this.outbox.reportError(error)
      }
    }
  }

  #saveDrops(): void {
    this.outbox.dropLog.append(this.#diagnostics.takeDrops())
  }

  #encode({ destination }: ExportChannel, snapshot: unknown): string {
    return encodeFile(SIGNALS[destination.signal].codec, this.#resourceInfo, snapshot)
  }

  async #saveSnapshot(channel: ExportChannel, snapshotFile: SnapshotFile): Promise<boolean> {
    const { destination, queue } = channel
    if (queue.revision === snapshotFile.savedRevision) return true
    await queue.spill?.(async (spilled) => {
      const file = this.outbox.createFile(destination)
      const isWritten = await file.write(this.#encode(channel, spilled))
      await file.release(channel.isUnacknowledged)
      return isWritten
    })
    const { revision } = queue
    const snapshot = queue.getSnapshot()
    if (snapshot === undefined) await snapshotFile.file.remove()
    else if (!(await snapshotFile.file.write(this.#encode(channel, snapshot)))) return false
    snapshotFile.savedRevision = revision
    return true
  }

  async #pollOutbox(): Promise<void> {
    const forwarders = [...this.#snapshotFiles.keys()].flatMap(({ forwarder }) => forwarder ?? [])
    if (this.#intervalsUntilPrune-- === 0) {
      this.#pendingFiles = await this.outbox.prune(forwarders)
      this.#intervalsUntilPrune = Math.floor(this.#pendingFiles.length / FILES_PER_INTERVAL)
      const mismatchedFiles = this.#pendingFiles.filter(
        (file) =>
          !this.outbox.isLeased(file) &&
          forwarders.some(({ address, acceptsFile }) => matchesEndpoint(file, address) && !acceptsFile(file)),
      )
      if (mismatchedFiles.length > 0) this.#diagnostics.warnOnce(describeCredentialMismatch(mismatchedFiles), 'account')
    }
    if (this.#pendingFiles?.length) for (const { consumer } of forwarders) consumer.schedule()
  }
}

function describeCredentialMismatch(files: OutboxFile[]): string {
  const signals = [...new Set(files.map(({ signal }) => signal))].sort().join(' and ')
  return `the outbox contains ${formatCount(files.length, 'file')} of ${signals} that were recorded with another credential or none; to send them to this account, run \`dsh-exporter flush --any-credential\``
}
