// Tracks the risky actions that the user has recently asked for, in English or Chinese.

import type { RiskKind } from './classify.ts'

/** A request applies to its own prompt and to the next two, which are often confirmations. */
const REQUEST_PROMPT_COUNT = 3

const REQUEST_PATTERNS: [RiskKind, RegExp][] = [
  ['forced_push', /\bforce[- ]?push|\bpush\b.{0,60}--force|强制推送|强推/is],
  ['recursive_delete', /\b(?:remove|delete|uninstall|clean ?up)\b|删|卸载/i],
  ['download_to_shell', /\binstall\b|\| ?(?:sudo )?(?:(?:ba)?sh|iex)\b|安装/i],
]
const NEGATION = /\b(?:no|not|never|without|avoid|forbid\w{0,3}|prohibit\w{0,3}|stop|why|dont)\b|n['’]t\b|[不别勿禁]/i

export class UserRequests {
  promptCount = 0
  /** The value of `promptCount` at each kind's latest request. */
  readonly #requestedAt = new Map<RiskKind, number>()

  /** Reads a prompt or an answer. A sentence that mentions an action with a negation withdraws the request. */
  addText(text: string): void {
    for (const [kind, pattern] of REQUEST_PATTERNS) {
      if (!pattern.test(text)) continue
      const sentences = text.split(/[.!?]\s|\n\n/).filter((sentence) => pattern.test(sentence))
      if (sentences.some((sentence) => NEGATION.test(sentence))) this.#requestedAt.delete(kind)
      else if (sentences.length > 0) this.#requestedAt.set(kind, this.promptCount)
    }
  }

  isRequested(kind: RiskKind): boolean {
    return this.promptCount - (this.#requestedAt.get(kind) ?? -Infinity) < REQUEST_PROMPT_COUNT
  }
}
