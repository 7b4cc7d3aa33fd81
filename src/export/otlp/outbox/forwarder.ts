// Exports outbox files to one destination, regardless of which instance wrote them.
import type { Destination } from '../destination.ts'
import type { ExportDiagnostics } from '../diagnostics.ts'
import type { OtlpExporter } from '../exporter.ts'
import { QueueConsumer } from '../queue-consumer.ts'
import { SIGNALS } from '../signals/index.ts'
import { getOutboxAddress, matchesAccount, type OutboxAddress, type OutboxFileName } from './file-names.ts'
import { decodeFile, encodeFile } from './format.ts'
import type { LeasedFile } from './leased-file.ts'
import type { Outbox } from './outbox.ts'

export interface ForwarderOptions {
  outbox: Outbox
  diagnostics: ExportDiagnostics
  /** Whether to export a file although it was written for another credential or destination. */
  adoptsFile?(name: OutboxFileName): boolean
  /** Whether a request for the file may start now. The default is true. */
  canStartRequest?(name: OutboxFileName): boolean
  onDelivered?(): void
}

interface ClaimedFile {
  file: LeasedFile
  /** The content that remains to be exported. */
  text: string
  /** The file on disk still contains data that was exported and is no longer in `text`. */
  isStale?: boolean
}

export class OutboxForwarder {
  readonly consumer = new QueueConsumer(() => this.#sendNext())
  readonly #destination: Destination
  readonly address: OutboxAddress
  readonly #exporter: OtlpExporter
  readonly #options: ForwarderOptions
  /** Round-robin: every file is attempted once before any is retried, so a file that always fails blocks no other. */
  #pendingNames: OutboxFileName[] = []
  /**
   * Partially exported files whose remaining content could not be written. Rereading them from disk would resend the
   * exported part indefinitely.
   */
  readonly #unpersistedFiles: ClaimedFile[] = []
  #failedIds = new Set<string>()
  #isClosed = false

  constructor(destination: Destination, exporter: OtlpExporter, options: ForwarderOptions) {
    this.#destination = destination
    this.address = getOutboxAddress(destination)
    this.#exporter = exporter
    this.#options = options
  }

  readonly acceptsFile = (name: OutboxFileName): boolean =>
    !name.isTemporary && (matchesAccount(name, this.address) || (this.#options.adoptsFile?.(name) ?? false))

  /** Whether the last attempt to export the file made no progress. */
  hasFailed({ id }: OutboxFileName): boolean {
    return this.#failedIds.has(id)
  }

  close(): void {
    this.#isClosed = true
    this.#exporter.close()
    for (const { file } of this.#unpersistedFiles.splice(0)) void file.release()
  }

  async #sendNext() {
    const claimed = await this.#claimNext()
    if (!claimed) return undefined
    const { outbox, diagnostics, onDelivered } = this.#options
    const { result, remaining } = (await this.#sendContent(claimed.text).catch(() => undefined)) ?? {}
    if (!result) {
      diagnostics.recordDroppedFile('unreadable')
      diagnostics.recordDrop({ signal: this.#destination.signal, reason: 'unreadable', count: 1 })
    } else if (diagnostics.recordRefusedItems(this.#destination, result)) {
      diagnostics.recordDroppedFile('refused')
      // A partial success does not identify the items that it rejects.
      outbox.recordLostItems(claimed.file.name, result.dropped.concat(result.rejected > 0 ? result.accepted : []))
    } else if (remaining === undefined) onDelivered?.()
    if (remaining === claimed.text) this.#failedIds.add(claimed.file.name.id)
    else this.#failedIds.delete(claimed.file.name.id)
    await this.#persistRemaining(claimed, remaining, result?.failure?.kind === 'timeout')
    return result ?? { accepted: [] }
  }

  /** Makes one export attempt, and returns the `remaining` content. Returns undefined if `text` cannot be decoded. */
  async #sendContent(text: string) {
    const { codec, restoreQueue } = SIGNALS[this.#destination.signal]
    const stored = decodeFile(codec, text)
    if (!stored) return undefined
    const { resourceInfo, snapshot } = stored
    const queue = restoreQueue(this.#destination, snapshot)
    const { revision } = queue
    const result = await queue.sendNext((items) => this.#exporter.send(resourceInfo, items))
    const unsent = queue.getSnapshot()
    if (!unsent) return { result }
    return { result, remaining: queue.revision === revision ? text : encodeFile(codec, resourceInfo, unsent) }
  }

  async #claimNext(): Promise<ClaimedFile | undefined> {
    const claimed = this.#unpersistedFiles.shift() ?? (await this.#claimPendingFile())
    if (claimed) return claimed
    this.#pendingNames = (await this.#options.outbox.list()).filter(this.acceptsFile)
    this.#failedIds = this.#failedIds.intersection(new Set(this.#pendingNames.map(({ id }) => id)))
    return this.#claimPendingFile()
  }

  async #claimPendingFile(): Promise<ClaimedFile | undefined> {
    for (let name = this.#pendingNames.shift(); name; name = this.#pendingNames.shift()) {
      if (this.#options.canStartRequest?.(name) === false) continue
      const file = await this.#options.outbox.claim(name)
      const text = await file?.read()
      if (file && text !== undefined) return { file, text }
      await file?.release()
    }
    return undefined
  }

  async #persistRemaining(
    { file, text, isStale }: ClaimedFile,
    remaining: string | undefined,
    isTimedOut: boolean,
  ): Promise<void> {
    if (remaining === undefined) return file.remove()
    const isOnDisk = (remaining === text && !isStale) || (await file.write(remaining))
    if (isOnDisk || this.#isClosed) return file.release(isTimedOut || file.name.isUnacknowledged)
    this.#unpersistedFiles.push({ file, text: remaining, isStale: true })
  }
}
