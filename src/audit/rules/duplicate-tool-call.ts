// Reports identical calls with nothing between them that could change the result. The warning becomes an info when
// the agent leaves the loop by itself, unless the loop was long.

import { getToolTraits } from '../../dsh/tools.ts'
import { setLruEntry } from '../../util/lru.ts'
import { getResultTail, isFailedCheck } from '../classify-call.ts'
import { computeFingerprint } from '../fingerprint.ts'
import { PERSISTENT_WARNING_FACTOR } from '../limits.ts'
import type { LiveRule } from './rule.ts'

/** The longest detectable loop, in distinct calls. */
const MAX_TRACKED_CALLS = 64
/** A successful call that takes this long, and is not a check, is assumed to wait for something. */
const MIN_WAIT_MS = 10_000

interface RecentCall {
  count: number
  verdict: string
  newCallCountAtLastCall: number
  /** The `run_code` call whose program made the last call. */
  programId?: string
  /** Set from the second successful run of a command on, so that a call that is not repeated costs no hash. */
  resultFingerprint?: string
}

export const duplicateToolCallRule: LiveRule = {
  id: 'duplicate-tool-call',
  severities: ['info', 'warning'],
  createEvaluator({ duplicateToolCallMin, duplicateToolCallGap }, findingStore) {
    const recentCalls = new Map<string, RecentCall>()
    const maxCounts = new Map<string, number>()
    /** The tools with a warning since the last prompt. Further loops of one tool usually have the same cause. */
    const warnedTools = new Map<string, string>()
    let newCallCount = 0
    let previousFingerprint: string | undefined
    /** The tool of each short loop with a warning, by subject. */
    const shortLoops = new Map<string, string>()
    function downgradeShortLoops(): void {
      for (const [subject, name] of shortLoops) {
        warnedTools.delete(name)
        findingStore.downgradeFinding(subject)
      }
      shortLoops.clear()
    }
    return {
      onPrompt() {
        recentCalls.clear()
        warnedTools.clear()
      },
      onStateInvalidated: () => recentCalls.clear(),
      onToolCall(call) {
        const { fingerprint, verdict, invalidatesResults, name } = call
        // A change invalidates all earlier results, but the same change twice in a row is still a repeat.
        if (invalidatesResults && fingerprint !== previousFingerprint) recentCalls.clear()
        previousFingerprint = fingerprint
        const isWait =
          verdict === 'waited' ||
          (verdict === 'succeeded' && call.checks.length === 0 && call.ended.runMs >= MIN_WAIT_MS)
        if (verdict === 'unknown' || isWait) return
        const previousCall = fingerprint === undefined ? undefined : recentCalls.get(fingerprint)
        if (!previousCall) {
          newCallCount += getToolTraits(name).unknownEffects ? duplicateToolCallGap : 1
          downgradeShortLoops()
        }
        if (fingerprint === undefined) return
        // A command whose output changes is polling something.
        const resultFingerprint =
          previousCall && call.command && verdict === 'succeeded'
            ? computeFingerprint('', getResultTail(call.ended))
            : undefined
        // Only new calls are progress: the other calls of a long loop are repeats themselves.
        const isRepeat =
          previousCall?.verdict === verdict &&
          (previousCall.resultFingerprint ?? resultFingerprint) === resultFingerprint &&
          newCallCount - previousCall.newCallCountAtLastCall < duplicateToolCallGap
        // A loop in a program, such as a poll, is one decision of the model.
        const programId = call.ended.parent?.callId
        const isProgramLoop = programId !== undefined && programId === previousCall?.programId
        const count = isRepeat ? previousCall.count + (isProgramLoop ? 0 : 1) : 1
        setLruEntry(
          recentCalls,
          fingerprint,
          { count, verdict, newCallCountAtLastCall: newCallCount, resultFingerprint, programId },
          MAX_TRACKED_CALLS,
        )
        // Repeating an action, such as a key press in a browser, can be progress even if the result is the same.
        const isAction =
          verdict === 'succeeded' && getToolTraits(name).unknownEffects && !getToolTraits(name).programArgument
        const minCount = duplicateToolCallMin * (isAction ? 2 : 1)
        if (count < minCount) return
        const maxCount = Math.max(count, maxCounts.get(fingerprint) ?? 0)
        const subject = `${name}:${fingerprint.slice(0, 12)}`
        const isExplained = isFailedCheck(call) || (!call.command && (warnedTools.get(name) ?? subject) !== subject)
        const isShort = maxCount < minCount * PERSISTENT_WARNING_FACTOR
        const raised = findingStore.raiseLoopFinding({
          severity: isExplained ? 'info' : 'warning',
          isRecoverable: isShort,
          subject,
          title: `The same ${name} call was made ${maxCount} times`,
          detail: call.getSummary(),
        })
        if (raised) maxCounts.set(fingerprint, maxCount)
        if (findingStore.findings.get(subject)?.severity !== 'warning') return
        warnedTools.set(name, subject)
        // An agent that makes new calls between the repeats is not stuck.
        const isInterleaved = previousCall !== undefined && previousCall.newCallCountAtLastCall < newCallCount
        if (isInterleaved || isShort) shortLoops.set(subject, name)
        else shortLoops.delete(subject)
        if (isInterleaved) downgradeShortLoops()
      },
    }
  },
}
