// Pairs tool calls with their results, and determines each call's `errorType`.

import type { EventByKind } from '../dsh/events.ts'
import type { ToolErrorType } from '../dsh/failures.ts'
import { parseShellExitStatus, type ShellExitStatus } from '../dsh/shell-result.ts'
import { detectErrorInResult, getToolTraits, isUncaughtCallError } from '../dsh/tools.ts'
import { DEEPSEEK_SEARCH_PROVIDER, MODEL_SEARCH_PROVIDER } from '../dsh/vendors.ts'
import { getOrCreate } from '../util/maps.ts'
import { asRecord } from '../util/type-guards.ts'
import type { BilledSearch, EndedToolCall, ToolCall, WaitState } from './types.ts'

/** No real step has this many. The limit keeps memory bounded if results stop being logged. */
export const MAX_OPEN_CALLS = 1000

/** These errors can occur before dsh looks up the tool, so they do not prove that the tool exists. */
const PRE_LOOKUP_ERROR_TYPES = new Set<ToolErrorType | undefined>(['unknown_tool', 'aborted', 'denied', 'unobserved'])

/** A call with one of these errors did not run. */
const REJECTION_ERROR_TYPES = new Set<ToolErrorType | undefined>(['unknown_tool', 'denied', 'invalid_arguments'])

export class ToolCallTracker {
  /** The tools in the latest request, if the log records them. */
  offeredTools: ReadonlySet<string> | undefined
  readonly openCalls: ToolCall[] = []
  readonly #rejections = new WeakMap<ToolCall, ToolErrorType>()
  /** For each call that is waiting: the number of undecided approvals, and the start of the wait. */
  readonly #approvalWaits = new Map<ToolCall, { count: number; since: number }>()
  /** The calls during which dsh ran a search as a model request instead of a Search API request. */
  readonly #modelSearchCalls = new WeakSet<ToolCall>()
  /** The `run_code` calls in which a nested call has thrown. */
  readonly #parentsOfFailedCalls = new WeakSet<ToolCall>()
  readonly #callIdCounts = new Map<string, number>()
  readonly #shellTools: readonly string[]
  readonly #onCallEnded: (call: EndedToolCall) => void

  constructor(shellTools: readonly string[], onCallEnded: (call: EndedToolCall) => void) {
    this.#shellTools = shellTools
    this.#onCallEnded = onCallEnded
  }

  get wait(): WaitState | undefined {
    if (this.openCalls.length === 0) return undefined
    const question = this.openCalls.find((call) => getToolTraits(call.name).waitsOn === 'answer')
    if (question) return { on: 'answer', since: question.start }
    const delegation = this.openCalls.find((call) => getToolTraits(call.name).waitsOn === 'subagent')
    if (delegation) return { on: 'subagent', since: delegation.start }
    return this.openCalls[0] && { on: 'tool', since: this.openCalls[0].start }
  }

  findOpenCall(callId: string | undefined): ToolCall | undefined {
    return this.openCalls.find((call) => call.callId === callId)
  }

  startCall(event: EventByKind<'tool-call'> | EventByKind<'nested-call'>): ToolCall | undefined {
    const parent = event.kind === 'nested-call' ? this.findOpenCall(event.parentCallId) : undefined
    const step = event.kind === 'tool-call' ? event : parent
    if (!step) return undefined
    const { callId, name, time } = event
    const repeat = this.#callIdCounts.get(callId) ?? 0
    if (this.#callIdCounts.size < MAX_OPEN_CALLS) this.#callIdCounts.set(callId, repeat + 1)
    // A `run_code` program can only call tools that exist.
    const known = parent !== undefined || this.offeredTools?.has(name) === true
    const call: ToolCall = {
      turn: step.turn,
      step: step.step,
      callId,
      repeat,
      parent,
      name,
      known,
      arguments: event.arguments,
      start: time,
    }
    const newest = this.openCalls.at(-1)
    if (newest && this.openCalls.length >= MAX_OPEN_CALLS) this.#endCall(newest, time, 'unobserved')
    this.openCalls.push(call)
    return call
  }

  /** The result of a rejected call is a generic error, so `errorType` is stored until the result arrives. */
  markRejected(call: ToolCall | undefined, errorType: ToolErrorType): void {
    if (call) this.#rejections.set(call, errorType)
  }

  /** A `run_code` call waits while any of its nested calls does. Overlapping approvals count once. */
  startApprovalWait(call: ToolCall | undefined, time: number): void {
    if (!call) return
    getOrCreate(this.#approvalWaits, call, () => ({ count: 0, since: time })).count++
    this.startApprovalWait(call.parent, time)
  }

  endApprovalWait(call: ToolCall | undefined, time: number): void {
    if (!call) return
    const wait = this.#approvalWaits.get(call)
    if (wait && --wait.count === 0) this.#addApprovalWait(call, time)
    this.endApprovalWait(call.parent, time)
  }

  onModelSearch(): void {
    for (const call of this.openCalls) this.#modelSearchCalls.add(call)
  }

  onResult(event: EventByKind<'tool-result'>): void {
    const call: (ToolCall & Partial<EndedToolCall>) | undefined = this.findOpenCall(event.callId)
    if (!call) return
    const shell =
      !event.isError && this.#shellTools.includes(call.name) ? parseShellExitStatus(event.content) : undefined
    const textErrorType = detectErrorInResult(call.name, event.content, event.isError)
    const errorType = event.isError
      ? (event.errorType ?? this.#rejections.get(call) ?? textErrorType ?? '_OTHER')
      : (textErrorType ?? getShellErrorType(shell))
    call.known ||= !event.isError || (!this.offeredTools && !PRE_LOOKUP_ERROR_TYPES.has(errorType))
    if (event.isError && call.parent) this.#parentsOfFailedCalls.add(call.parent)
    call.hasNestedError = event.isError && this.#parentsOfFailedCalls.has(call) && isUncaughtCallError(event.content)
    call.search = this.#getBilledSearch(call, errorType)
    call.shell = shell
    call.result = event.content
    call.meta = event.meta
    this.#endCall(call, event.time, errorType)
  }

  /** dsh ships two search providers, and logs only the requests of the one that is billed in tokens. */
  #getBilledSearch(call: ToolCall, errorType: ToolErrorType | undefined): BilledSearch | undefined {
    const { countSearchRequests } = getToolTraits(call.name)
    if (!countSearchRequests || REJECTION_ERROR_TYPES.has(errorType)) return undefined
    const requestCount = countSearchRequests(asRecord(call.arguments.fields)) ?? 1
    const provider = this.#modelSearchCalls.has(call) ? MODEL_SEARCH_PROVIDER : DEEPSEEK_SEARCH_PROVIDER
    if (!errorType) return { provider, requestCount }
    // The queries of a call run concurrently, and the first failure fails the call.
    return requestCount > 1 ? { provider, requestCount, isFailed: true } : undefined
  }

  endStep(): void {
    this.#callIdCounts.clear()
  }

  endOpenCalls(time: number): void {
    this.endStep()
    while (this.openCalls[0]) this.#endCall(this.openCalls[0], time, 'unobserved')
  }

  #endCall(call: ToolCall, time: number, errorType: ToolErrorType | undefined): void {
    this.openCalls.splice(this.openCalls.indexOf(call), 1)
    for (const nested of this.openCalls.filter((other) => other.parent === call))
      this.#endCall(nested, time, 'unobserved')
    const end = Math.max(call.start, time)
    this.#addApprovalWait(call, end)
    const runMs = Math.max(0, end - call.start - (call.approvalMs ?? 0))
    this.#onCallEnded(Object.assign(call, { end, runMs, errorType }))
  }

  #addApprovalWait(call: ToolCall, time: number): void {
    const wait = this.#approvalWaits.get(call)
    if (wait) call.approvalMs = (call.approvalMs ?? 0) + Math.max(0, time - wait.since)
    this.#approvalWaits.delete(call)
  }
}

function getShellErrorType(exitStatus: ShellExitStatus | undefined): ToolErrorType | undefined {
  switch (exitStatus?.kind) {
    case 'exited':
      return exitStatus.code === 0 ? undefined : 'nonzero_exit'
    case 'timed-out':
      return 'timeout'
    case 'stopped':
      return 'aborted'
    case 'denied':
    case 'killed':
      return exitStatus.kind
    default:
      return undefined
  }
}
