// Decodes zstd frames. A log has hundreds of small ones, and creating a context costs more than decoding one of them.
import { constants, createZstdDecompress, type ZstdDecompress, zstdDecompressSync } from 'node:zlib'

/**
 * The private members of a zlib stream, which dsh's own reader also uses. The public synchronous API allocates its
 * output and a context for each call, and on Node.js 24 a call decodes only one frame.
 */
interface NativeStream extends ZstdDecompress {
  _handle?: {
    writeSync(flush: number, ...ranges: [...BufferRange, ...BufferRange]): void
    close(): void
  }
  /** The unused bytes of the last `writeSync`. */
  _writeState?: [outputBytes: number, inputBytes: number]
}

type BufferRange = [buffer: Buffer, offset: number, length: number]

/** Between calls, its context is at a frame boundary. */
let stream: NativeStream | undefined

/**
 * Returns the text of `input`, which must consist of complete frames. The result is a view of `output` if it fits.
 * Returns `undefined` if a frame is invalid, the text exceeds `maxBytes`, or this Node.js lacks the private members.
 */
export function decodeCompleteFrames(input: Buffer, output: Buffer, maxBytes: number): Buffer | undefined {
  stream ??= createZstdDecompress({ chunkSize: constants.Z_MIN_CHUNK }).on('error', () => {}) as NativeStream
  const { _handle: handle, _writeState: writeState } = stream
  if (!handle?.writeSync || !writeState) return undefined
  for (let inputOffset = 0, outputOffset = 0; ;) {
    const inputRange: BufferRange = [input, inputOffset, input.length - inputOffset]
    handle.writeSync(constants.ZSTD_e_continue, ...inputRange, output, outputOffset, output.length - outputOffset)
    const previousOffsets = inputOffset + outputOffset
    outputOffset = output.length - writeState[0]
    inputOffset = input.length - writeState[1]
    if (stream.errored || outputOffset > maxBytes || inputOffset + outputOffset === previousOffsets) break
    // zstd does not consume the last byte of a frame until it has written all of its text.
    if (inputOffset === input.length) return output.subarray(0, outputOffset)
    if (outputOffset === output.length) output = Buffer.concat([output], output.length * 2)
  }
  // Destroying the stream would retain the context until the next tick, which a synchronous read does not reach.
  if (!stream.errored) handle.close()
  stream = undefined
  return undefined
}

/** Returns the text of the frame in `input`. If the frame is truncated, that is the text of its complete blocks. */
export function decodeFrame(input: Buffer, maxBytes: number): Buffer | 'corrupt' | 'oversized' {
  try {
    return zstdDecompressSync(input, { finishFlush: constants.ZSTD_e_flush, maxOutputLength: maxBytes })
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? 'oversized' : 'corrupt'
  }
}
