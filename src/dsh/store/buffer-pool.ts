// Reuses a buffer from one log to the next. V8 counts each new buffer toward its next full garbage collection.

export class BufferPool {
  readonly #byteLength: number
  /** Logs are mostly read one at a time, so one free buffer is enough. */
  #freeBuffer: Buffer | undefined

  constructor(byteLength: number) {
    this.#byteLength = byteLength
  }

  acquireBuffer(): Buffer {
    const buffer = this.#freeBuffer ?? Buffer.allocUnsafeSlow(this.#byteLength)
    this.#freeBuffer = undefined
    return buffer
  }

  /** The caller must not use `buffer`, or a view of it, afterwards. */
  releaseBuffer(buffer: Buffer): void {
    this.#freeBuffer = buffer
  }
}
