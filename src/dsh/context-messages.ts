// Parses the log records that add to a model's context, or replace a part of it, into estimated tokens by source.

import { estimateTokens } from '../util/tokens.ts'
import { asArray, asNonEmptyString, asNonNegativeInteger, asRecord, type UnknownRecord } from '../util/type-guards.ts'
import { getMessageSender, getToolResult } from './adapter.ts'
import { parseContentBlock } from './blocks.ts'
import { getTextHead, type MessageContent, type ToolArguments } from './content.ts'
import { parseSkillCatalog } from './skill-text.ts'
import { getMcpServerName } from './tools.ts'

export type ContextSourceKind =
  | 'system_prompt'
  | 'tool_definitions'
  | 'instructions'
  | 'skill_catalog'
  | 'skill'
  | 'user_messages'
  | 'agent_messages'
  | 'harness_messages'
  | 'tool_results'
  | 'compaction_summary'
  | 'reasoning'
  | 'output'
  | 'inherited_context'
  | 'unlogged'
  | 'search_fees'
  | 'unattributed'

/** The origin of some tokens of a request. */
export interface ContextSource {
  kind: ContextSourceKind
  /** The MCP server of `tool_definitions`, the skill, the tool of `tool_results`, or the purpose of `unlogged`. */
  name?: string
  /** The tool that returned the text. */
  tool?: string
  /** `excess` is the text of a result beyond `LARGE_RESULT_LENGTH`. `entries` is a skill catalog without its preamble. */
  part?: 'excess' | 'entries'
}

export interface ContextPart extends ContextSource {
  tokens: number
}

export interface ContextMessage {
  /** A `header` precedes all messages, and replaces the previous header. */
  role: 'header' | 'system' | 'input' | 'reply'
  parts: ContextPart[]
  seq?: number
  /** The `seq` of the first and the last message that this message replaces. */
  replacedRange?: { start?: number; end?: number }
}

/** In characters. dsh's own limits assume `CHARACTERS_PER_TOKEN`. */
export const LARGE_RESULT_LENGTH = 20_000
export const CHARACTERS_PER_TOKEN = 4

/** Providers charge from a few hundred to 1,600 tokens for an image. */
const IMAGE_TOKENS = 1000
/** The role and delimiter tokens of a message. */
const MESSAGE_OVERHEAD_TOKENS = 4

const SOURCE_KIND_BY_SENDER = new Map<unknown, ContextSourceKind>(
  Object.entries({
    user_messages: ['user', 'user-question-reply', 'schedule', 'webhook', 'im'],
    agent_messages: ['agent-message', 'coordinator', 'team-message', 'subagent-report', 'subagent-settled'],
    instructions: ['agent-instructions'],
    compaction_summary: ['compact', 'compact-checkpoint'],
    skill: ['skill-invocation'],
    skill_catalog: ['skill-catalog'],
  }).flatMap(([kind, senders]) => senders.map((sender) => [sender, kind as ContextSourceKind] as const)),
)

const toJsonText = (value: unknown) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''))

/** `tokens` includes `reasoningTokens`. `textLength` counts only text blocks. */
export function measureContent(content: MessageContent) {
  const size = { tokens: MESSAGE_OVERHEAD_TOKENS, reasoningTokens: 0, textLength: 0 }
  for (const block of content.map(parseContentBlock)) {
    if (block.kind === 'other') size.tokens += block.type === 'image' ? IMAGE_TOKENS : 0
    else if (block.kind === 'tool-call') size.tokens += estimateTokens(block.name + toJsonText(block.arguments.logged))
    else {
      const tokens = estimateTokens(block.text)
      size.tokens += tokens
      if (block.kind === 'reasoning') size.reasoningTokens += tokens
      else size.textLength += block.text.length
    }
  }
  return size
}

const toDefinitionPart = (tool: unknown, text: string): ContextPart => ({
  kind: 'tool_definitions',
  name: getMcpServerName(asNonEmptyString(tool) ?? ''),
  tokens: estimateTokens(text),
})

/** In code mode, the system prompt declares each tool in a section that starts with this text and ends with a fence. */
const DECLARATION_PREFIX = 'Available `run_code` tool `'
const CLOSING_FENCE = '\n```\n'

function parseSystemPrompt(text: string): ContextPart[] {
  const [preamble = '', ...sections] = text.split(DECLARATION_PREFIX)
  const parts: ContextPart[] = [{ kind: 'system_prompt', tokens: estimateTokens(preamble) }]
  for (const section of sections) {
    const fenceOffset = section.indexOf(CLOSING_FENCE, section.indexOf('```ts\ntools'))
    const endOffset = fenceOffset < 0 ? section.length : fenceOffset + CLOSING_FENCE.length
    const [tool] = section.split('`', 1)
    parts.push(toDefinitionPart(tool, DECLARATION_PREFIX + section.slice(0, endOffset)), {
      kind: 'system_prompt',
      tokens: estimateTokens(section.slice(endOffset)),
    })
  }
  return parts
}

/** Returns `tokens` of `source` as two parts, of which `part` has `partTokens`. */
const splitPart = (source: ContextSource, tokens: number, part: ContextSource['part'], partTokens: number) => [
  { ...source, tokens: tokens - Math.min(tokens, partTokens) },
  { ...source, part, tokens: Math.min(tokens, partTokens) },
]

function parseUserParts(data: UnknownRecord): ContextPart[] {
  const kind = SOURCE_KIND_BY_SENDER.get(getMessageSender(data)) ?? 'harness_messages'
  const { name, entries } = asRecord(data.source)
  const { tokens } = measureContent(asArray(data.content))
  if (kind !== 'skill_catalog') return [{ kind, name: kind === 'skill' ? asNonEmptyString(name) : undefined, tokens }]
  const entryLines = parseSkillCatalog(entries).map(({ line }) => line)
  return splitPart({ kind }, tokens, 'entries', estimateTokens(entryLines.join('')))
}

function parseResultParts(message: UnknownRecord, source: ContextSource): ContextPart[] {
  const { tokens, textLength } = measureContent(asArray(getToolResult(message).content))
  if (source.kind !== 'tool_results' || textLength <= LARGE_RESULT_LENGTH) return [{ ...source, tokens }]
  return splitPart(source, tokens, 'excess', Math.round(tokens * (1 - LARGE_RESULT_LENGTH / textLength)))
}

/**
 * Returns undefined unless `record` changes the context. It must have its content. `getResultSource` returns
 * the source of the result of the call `callId`.
 */
export function parseContextMessage(
  record: unknown,
  getResultSource: (callId: unknown) => ContextSource,
): ContextMessage | undefined {
  const { type, seq, data: rawData, surfaceOp } = asRecord(record)
  const data = asRecord(rawData)
  const message = asRecord(data.message)
  const createMessage = (role: ContextMessage['role'], parts: ContextPart[]): ContextMessage => {
    const { op, start, end, startSeq = start, endSeq = end } = asRecord(surfaceOp)
    const range = { start: asNonNegativeInteger(startSeq), end: asNonNegativeInteger(endSeq) }
    return { role, parts, seq: asNonNegativeInteger(seq), replacedRange: op === 'replace' ? range : undefined }
  }
  switch (type) {
    case 'request/header': {
      const { tools, system } = asRecord(data.header)
      const definitions = asArray(tools).map((tool) => toDefinitionPart(asRecord(tool).name, toJsonText(tool)))
      return createMessage('header', [...definitions, ...parseSystemPrompt(toJsonText(system))])
    }
    case 'system/message':
      return createMessage('system', parseSystemPrompt(getTextHead(asArray(message.content), Infinity)))
    case 'developer/message':
      return createMessage('input', [
        { kind: 'harness_messages', tokens: measureContent(asArray(message.content)).tokens },
      ])
    case 'user/message':
      return createMessage('input', parseUserParts(data))
    case 'tool/result':
      return createMessage('input', parseResultParts(message, getResultSource(asRecord(message.source).callId)))
    case 'assistant/message': {
      const { tokens, reasoningTokens } = measureContent(asArray(message.content))
      return createMessage('reply', [
        { kind: 'reasoning', tokens: reasoningTokens },
        { kind: 'output', tokens: tokens - reasoningTokens },
      ])
    }
    default:
      return undefined
  }
}

/** Returns the MCP server whose resources a call of `tool` lists or reads, if it does. */
export const getResourceServerName = (tool: string, toolArguments: ToolArguments) =>
  /^(?:list|read)_mcp_resource/.test(tool) ? asNonEmptyString(toolArguments.fields?.server) : undefined
