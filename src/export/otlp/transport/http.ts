// OTLP over HTTP, in either encoding.
import type { IncomingMessage } from 'node:http'
import { asNonEmptyString, asRecord } from '../../../util/type-guards.ts'
import { createHttpFailure, ExportFailure } from '../failure.ts'
import { getForwardProxy, openConnection } from './connection.ts'
import { readMessage } from './protobuf.ts'
import { type CreateTransport, readResponseBody } from './transport.ts'

export const createHttpTransport: CreateTransport = (destination, userAgent, signal) => {
  const http = process.getBuiltinModule('node:http')
  const { url, protocol, compression } = destination
  const proxy = getForwardProxy(destination)
  const agent = new http.Agent({ keepAlive: true })
  agent.createConnection = (_, done) => {
    const callback = done as (error: Error | null, socket?: unknown) => void
    openConnection(destination, signal).then((socket) => callback(null, socket), callback)
    return undefined
  }
  const options = {
    agent,
    method: 'POST',
    path: (proxy ? url.origin : '') + url.pathname + url.search,
    headers: {
      host: url.host,
      'user-agent': userAgent,
      ...destination.headers,
      ...proxy?.headers,
      'content-type': protocol === 'http/json' ? 'application/json' : 'application/x-protobuf',
      ...(compression === 'gzip' && { 'content-encoding': 'gzip' }),
    },
  }

  const sendRequest = (body: Uint8Array): Promise<IncomingMessage> =>
    new Promise((resolve, reject) => {
      const request = http.request(options)
      let hasResponse = false
      request.on('response', (response) => {
        hasResponse = true
        resolve(response)
      })
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The collector may close an idle connection just as it is reused. This race is not a failure, so resend.
        if (request.reusedSocket && error.code === 'ECONNRESET' && !hasResponse) resolve(sendRequest(body))
        else reject(error)
      })
      request.end(body)
    })

  return async (body) => {
    const response = await sendRequest(body)
    // The status code determines the result. A truncated body must not cause an accepted request to be resent.
    const responseBody = await readResponseBody(response).catch((error) => {
      if (error instanceof ExportFailure) throw error
      return Buffer.alloc(0)
    })
    const { statusCode = 0, headers } = response
    if (statusCode > 299) {
      const failure = createHttpFailure(statusCode, headers['retry-after'])
      failure.responseText = parseErrorMessage(responseBody)
      throw failure
    }
    if (responseBody.length > 0 && headers['content-type']?.startsWith('text/html')) {
      throw new ExportFailure('notFound', 'answered with a web page')
    }
    return { body: responseBody, date: headers.date }
  }
}

/** The protobuf tags of `Status.code` and `Status.message`. No text starts with either byte. */
const STATUS_TAGS: unknown[] = [0x08, 0x12]

/** OTLP specifies a google.rpc.Status in the request's encoding, but many backends respond with plain text. */
function parseErrorMessage(body: Buffer): string | undefined {
  if (STATUS_TAGS.includes(body[0]))
    return readMessage(body)
      .find(([field]) => field === 2)?.[1]
      .toString()
  const text = body.toString().trim()
  try {
    return asNonEmptyString(asRecord(JSON.parse(text)).message) ?? text
  } catch {
    return text.startsWith('<') ? undefined : text
  }
}
