// Code shared by the HTTP and gRPC transports. The SDK's transports cannot be aborted: their retry timers and half-open
// sockets keep a finished process alive.
import type { Readable } from 'node:stream'
import type { Destination } from '../destination.ts'
import { ExportFailure } from '../failure.ts'

export interface TransportResponse {
  body: Uint8Array
  /** The `Date` header. */
  date: string | undefined
}

/** Sends one request, whose `body` is already compressed. Rejects unless the response is successful. */
export type Transport = (body: Uint8Array) => Promise<TransportResponse>

/** Aborting `signal` destroys all of the transport's sockets. It cannot be used afterwards. */
export type CreateTransport = (destination: Destination, userAgent: string, signal: AbortSignal) => Transport

export const MAX_RESPONSE_BYTES = 4 * 1024 * 1024

export function readResponseBody(stream: Readable): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let bytes = 0
    stream.on('data', (chunk: Buffer) => {
      chunks.push(chunk)
      bytes += chunk.length
      if (bytes > MAX_RESPONSE_BYTES)
        stream.destroy(new ExportFailure('notFound', 'returned a response body larger than 4 MiB'))
    })
    stream.on('error', reject).on('close', () => resolve(Buffer.concat(chunks)))
  })
}
