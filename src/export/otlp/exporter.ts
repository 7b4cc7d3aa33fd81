// Makes one export attempt for spans or data points, split into as many requests as their size requires. The SDK's
// exporters are not used: they read process.env regardless of the config, and cannot be aborted.
import { setMaxListeners } from 'node:events'
import { promisify } from 'node:util'
import { CollectorClock } from './collector-clock.ts'
import type { Destination } from './destination.ts'
import { ExportFailure, toExportFailure } from './failure.ts'
import type { ResourceInfo } from './resource.ts'
import { SIGNALS } from './signals/index.ts'
import { createGrpcTransport } from './transport/grpc.ts'
import { createHttpTransport } from './transport/http.ts'
import type { Transport, TransportResponse } from './transport/transport.ts'

/** Below nginx's default request body limit of 1 MiB. */
const MAX_REQUEST_BYTES = 1_000_000

/** After this many server errors, the exporter checks whether the data causes them rather than an outage. */
const INITIAL_SERVER_ERROR_LIMIT = 5
/** Limits the requests that are spent on finding the items that cause a server error. */
const MAX_BISECTIONS = 16

export const SHUTDOWN_MESSAGE = 'did not respond before dsh-exporter stopped'

/** The result of one export attempt. Each item is in exactly one of the three arrays. */
export interface ExportResult<Item> {
  accepted: Item[]
  /** Items that failed permanently. */
  dropped: Item[]
  /** Items that were not exported and can be retried. */
  retryable: Item[]
  /** The number of `accepted` items that a partial success rejected. The response does not identify them. */
  rejected: number
  /** The last failure. */
  failure?: ExportFailure
  /** The last failure that caused items to be dropped or rejected. */
  refusal?: ExportFailure
}

/** Called for each request, with the time until its response or failure. */
type RequestListener = (failure: ExportFailure | undefined, durationMs: number) => void

export class OtlpExporter {
  readonly #destination: Destination
  readonly #userAgent: string
  readonly #onRequest: RequestListener | undefined
  readonly #clock: CollectorClock
  readonly #inFlight = new Set<(failure: ExportFailure) => void>()
  #connection: { transport: Transport; controller: AbortController } | undefined
  #maxBytes = MAX_REQUEST_BYTES
  #serverErrorCount = 0
  #serverErrorLimit = INITIAL_SERVER_ERROR_LIMIT
  #isClosed = false

  constructor(destination: Destination, version: string, onRequest?: RequestListener, clock = new CollectorClock()) {
    this.#clock = clock
    this.#destination = destination
    this.#userAgent = `dsh-exporter/${version} (nodejs)`
    this.#onRequest = onRequest
  }

  /** Sends an empty request if the signal's timestamps depend on the collector's clock, and its offset is unknown. */
  async measureClockOffset(resourceInfo: ResourceInfo): Promise<void> {
    if (SIGNALS[this.#destination.signal].shiftItem)
      await this.#clock.measureOffset(() => this.#sendPart(resourceInfo, []))
  }

  /** Exports `items`, stopping at the first retryable failure. Never rejects. */
  async send<Item>(resourceInfo: ResourceInfo, items: Item[]): Promise<ExportResult<Item>> {
    const result: ExportResult<Item> = { accepted: [], dropped: [], retryable: [], rejected: 0 }
    if (items.length > 0) await this.measureClockOffset(resourceInfo)
    const parts = [items]
    let bisectionCount = 0
    let confirmingPart: Item[] | undefined
    for (let part = parts.shift(); part; part = parts.shift()) {
      const startTime = performance.now()
      const partResult = await this.#sendPart(resourceInfo, part)
      if ('partCount' in partResult) {
        parts.unshift(...splitItems(part, partResult.partCount))
        continue
      }
      let { failure, rejected } = partResult
      this.#onRequest?.(failure, performance.now() - startTime)
      if (failure?.kind === 'serverError' && part === confirmingPart) {
        failure = createRejection(`${failure.message} repeatedly`, failure.responseText)
      } else if (failure?.kind === 'serverError' && (await this.#isServerErrorCausedByData(resourceInfo))) {
        // Bisect to drop as few items as possible. Resend the smallest part once more, in case an outage just ended.
        confirmingPart = part
        parts.unshift(...(part.length > 1 && bisectionCount++ < MAX_BISECTIONS ? splitItems(part, 2) : [part]))
        continue
      }
      result.failure = failure ?? result.failure
      if (failure?.retryable) return { ...result, retryable: part.concat(...parts) }
      result.refusal = failure ?? result.refusal
      const resultKey = rejected === undefined ? 'dropped' : 'accepted'
      result[resultKey] = result[resultKey].concat(part)
      result.rejected += Math.min(rejected ?? 0, part.length)
    }
    this.#serverErrorCount = 0
    // A backend with broken storage also fails all but empty requests. Back off, so that it does not drain the outbox.
    if (result.accepted.length > 0) this.#serverErrorLimit = INITIAL_SERVER_ERROR_LIMIT
    else if (confirmingPart) this.#serverErrorLimit *= 2
    return result
  }

  /** Aborts in-flight requests and destroys the sockets. The exporter cannot be used afterwards. */
  close(): void {
    this.#isClosed = true
    this.#disconnect(SHUTDOWN_MESSAGE)
  }

  /** Counts a server error. Returns true if they have reached the limit although an empty request succeeds. */
  async #isServerErrorCausedByData(resourceInfo: ResourceInfo): Promise<boolean> {
    if (++this.#serverErrorCount < this.#serverErrorLimit) return false
    const probeResult = await this.#sendPart(resourceInfo, [])
    if ('rejected' in probeResult) return true
    this.#serverErrorCount = 0
    return false
  }

  async #sendPart(
    resourceInfo: ResourceInfo,
    part: unknown[],
  ): Promise<{ partCount: number } | { rejected?: number; failure?: ExportFailure }> {
    const { signal, protocol } = this.#destination
    const { serializer, shiftItem } = SIGNALS[signal]
    const { offsetMs } = this.#clock
    let body: Uint8Array
    try {
      const items = shiftItem && offsetMs ? part.map((item) => shiftItem(item, offsetMs)) : part
      body = serializer.serializeRequest(protocol, resourceInfo, items)
    } catch {
      return { failure: new ExportFailure('rejected', `was not sent ${signal} because encoding failed`) }
    }
    if (part.length > 1 && body.length > this.#maxBytes) return { partCount: Math.ceil(body.length / this.#maxBytes) }
    try {
      const { rejected, errorMessage } = serializer.parsePartialSuccess(protocol, await this.#request(body))
      return {
        rejected,
        failure: rejected ? createRejection(`rejected part of the ${signal}`, errorMessage) : undefined,
      }
    } catch (error) {
      const failure = toExportFailure(error)
      if (failure.kind !== 'oversized' || part.length < 2) return { failure }
      this.#maxBytes = body.length / 2
      return { partCount: 2 }
    }
  }

  /** Sends one request. `timeoutMs` includes the DNS lookup and connection setup. */
  async #request(data: Uint8Array): Promise<Uint8Array> {
    const { compression, timeoutMs } = this.#destination
    const body = compression === 'gzip' ? await promisify(process.getBuiltinModule('node:zlib').gzip)(data) : data
    if (this.#isClosed) throw new ExportFailure('timeout', SHUTDOWN_MESSAGE)
    this.#connection ??= this.#connect()
    const { promise, resolve, reject } = Promise.withResolvers<TransportResponse>()
    const startTime = performance.now()
    const timer = setTimeout(() => this.#disconnect(`did not respond within ${timeoutMs} ms`), timeoutMs)
    this.#inFlight.add(reject)
    this.#connection.transport(body).then(resolve, reject)
    try {
      const response = await promise
      this.#clock.recordResponse(response.date, performance.now() - startTime)
      return response.body
    } catch (error) {
      // A failed handshake can leave its socket open.
      if (!(error instanceof ExportFailure) && this.#inFlight.size === 1) this.#disconnect(SHUTDOWN_MESSAGE)
      throw error
    } finally {
      clearTimeout(timer)
      this.#inFlight.delete(reject)
    }
  }

  #connect() {
    const controller = new AbortController()
    setMaxListeners(0, controller.signal)
    const createTransport = this.#destination.protocol === 'grpc' ? createGrpcTransport : createHttpTransport
    return { transport: createTransport(this.#destination, this.#userAgent, controller.signal), controller }
  }

  #disconnect(reason: string): void {
    for (const reject of this.#inFlight) reject(new ExportFailure('timeout', reason))
    this.#connection?.controller.abort()
    this.#connection = undefined
  }
}

const createRejection = (message: string, responseText: string | undefined) =>
  Object.assign(new ExportFailure('rejected', message), { responseText })

function splitItems<Item>(items: Item[], partCount: number): Item[][] {
  const size = Math.ceil(items.length / partCount)
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  )
}
