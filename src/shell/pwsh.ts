// Translates PowerShell statements, chains, pipelines and `if` into control flow nodes. Other blocks are treated as
// conditional.

import {
  type ChainOperand,
  type ControlFlowNode,
  createBranch,
  createSequence,
  createUnknownBranch,
  discardStatus,
  FAST_PROGRAM_NODE,
  GENERIC_PROGRAM_NODE,
  type StatusSource,
  SUCCESS_NODE,
  WAIT_NODE,
} from './control-flow.ts'
import { translateInvocation } from './invocation.ts'
import { CommandParseError } from './limits.ts'
import { getLineLimit } from './output/view.ts'
import type { ParsedCommand, TranslationScope } from './scope.ts'

const WHITESPACE_OR_COMMENT = /[ \t\r]+|`\r?\n|<#[\s\S]*?(?:#>|$)|#.*/
const OPERATOR = /&&|\|\||[\d*]?>>?(?:&\d)?|[$@]?\(|@?\{|[;\n|&)}]/
const WORD = /@'\r?\n[\s\S]*?\n'@|@"\r?\n[\s\S]*?\n"@|(?:'[^']*'|"(?:`[\s\S]|[^"`])*"|`.|\$\{[^}]*\}|[^\s'"`;|&(){}>])+/
const TOKEN = new RegExp(`${WHITESPACE_OR_COMMENT.source}|(${OPERATOR.source}|${WORD.source})`, 'y')
const QUOTING = /'([^']*)'|"((?:`[\s\S]|[^"`])*)"|`(.)/g
const HERE_STRING_START = /^@['"]/
const REDIRECTION = /^[\d*]?>/
const OPENING_BRACKET = /^[$@]?[({]$/
const COMMAND_TERMINATORS = new Set([';', '\n', '|', '&&', '||', ')', '}', '&'])
/** Cmdlets are identified by verb, because program names such as `golangci-lint` also contain a hyphen. */
const VERB =
  /add|clear|compare|convert(?:from|to)?|copy|export|foreach|format|get|group|import|invoke|join|measure|move|new|out|pop|push|remove|rename|resolve|select|set|sort|split|start|stop|tee|test|wait|where|write/
const CMDLET = new RegExp(
  `^(?:(?:${VERB.source})-[a-z]+|select|where|sort|tee|foreach|measure|sls|echo|cd|pushd|popd|[%?])$`,
  'i',
)
const SELECT = /^select(?:-object)?$/
/** Matches `-First` and `-Index`, which can be abbreviated like any parameter. */
const EARLY_STOP_PARAMETER = /^-(?:f|ind)/i
const NATIVE_STATUS = '$lastexitcode'
const CONDITION = /^(-not |! ?)?(\$[\w?]+)(?: -(eq|ne|gt) 0)?$/

export function translatePwsh(code: string, scope: TranslationScope): ControlFlowNode {
  const tokens: string[] = []
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < code.length;) {
    const match = TOKEN.exec(code)
    if (!match) throw new CommandParseError()
    if (match[1]) tokens.push(match[1])
  }
  return new PwshParser(tokens, scope).parseBlock('')
}

function unquoteToken(token: string): string {
  return token.replace(QUOTING, '$1$2$3')
}

class PwshParser {
  readonly #tokens: string[]
  readonly #scope: TranslationScope
  #index = 0

  constructor(tokens: string[], scope: TranslationScope) {
    this.#tokens = tokens
    this.#scope = scope
  }

  /** Parses statements up to the `closingToken`, which is '' for the end of input. */
  parseBlock(closingToken: string): ControlFlowNode {
    return this.#scope.withNesting(() => {
      const nodes: ControlFlowNode[] = []
      while (!this.#consumeToken(closingToken)) {
        if (!this.#consumeToken(';') && !this.#consumeToken('\n')) nodes.push(this.#parseStatement())
      }
      return createSequence(nodes)
    })
  }

  #peekToken(offset = 0): string {
    return this.#tokens[this.#index + offset]?.toLowerCase() ?? ''
  }

  #consumeToken(token: string): boolean {
    const found = this.#peekToken() === token
    if (found) this.#index++
    return found
  }

  #consumeAfterNewlines(token: string): boolean {
    let offset = 0
    while (this.#peekToken(offset) === '\n') offset++
    if (this.#peekToken(offset) !== token) return false
    this.#index += offset + 1
    return true
  }

  #parseDelimitedBlock(openingToken: string, closingToken: string): ControlFlowNode {
    if (!this.#consumeAfterNewlines(openingToken)) throw new CommandParseError()
    return this.parseBlock(closingToken)
  }

  #parseStatement(): ControlFlowNode {
    if (this.#consumeToken('if')) return this.#parseIf()
    if (this.#consumeToken('function')) return this.#skipDefinition()
    const first = this.#parsePipeline()
    const operands: ChainOperand[] = []
    while (this.#peekToken() === '&&' || this.#peekToken() === '||') {
      const trigger = this.#tokens[this.#index++] === '&&' ? 'success' : 'failure'
      operands.push({ trigger, node: this.#parsePipeline() })
    }
    const node: ControlFlowNode = operands.length ? { type: 'chain', first, operands } : first
    return this.#consumeToken('&') ? createSequence([{ type: 'process', body: node }, WAIT_NODE]) : node
  }

  #skipDefinition(): ControlFlowNode {
    for (let depth = 0; this.#peekToken();) {
      const token = this.#tokens[this.#index++]
      if (token === '{' || token === '@{') depth++
      if (token === '}' && --depth === 0) break
    }
    return SUCCESS_NODE
  }

  #parseIf(): ControlFlowNode {
    const words = this.#tokens.slice(this.#index + 1, this.#tokens.indexOf(')', this.#index))
    const statusCondition = this.#parseStatusCondition(words.join(' ').toLowerCase())
    const conditionNode = this.#parseDelimitedBlock('(', ')')
    const consequent = this.#parseDelimitedBlock('{', '}')
    // Unlike in bash, an `if` that takes no branch may preserve an earlier failure status.
    let alternate = statusCondition
      ? createBranch({ type: 'is-zero', source: statusCondition.source }, SUCCESS_NODE, FAST_PROGRAM_NODE)
      : FAST_PROGRAM_NODE
    if (this.#consumeAfterNewlines('elseif')) alternate = this.#parseIf()
    else if (this.#consumeAfterNewlines('else')) alternate = this.#parseDelimitedBlock('{', '}')
    return createBranch(statusCondition ?? createSequence([conditionNode, FAST_PROGRAM_NODE]), consequent, alternate)
  }

  #parseStatusCondition(text: string): (ControlFlowNode & { source: StatusSource }) | undefined {
    const [, negated, variable = '', operator] = CONDITION.exec(text) ?? []
    const source = variable === '$?' && !operator ? 'last' : this.#scope.findSlot(variable)
    if (source === undefined) return undefined
    const onZero = (source === 'last' || operator === 'eq') !== Boolean(negated)
    return { type: onZero ? 'is-zero' : 'is-non-zero', source }
  }

  #parseStatusSource(word: string): StatusSource {
    if (/^\d*$/.test(word)) return Number(word) ? 'non-zero' : 'zero'
    return this.#scope.findSlot(word.toLowerCase()) ?? 'anything'
  }

  #parsePipeline(): ControlFlowNode {
    const scope = this.#scope
    const stages: ParsedCommand[] = []
    const parseStage = () =>
      scope.withCommandVisitor(
        () => this.#parseCommand(),
        (command) => stages.push(command),
      )
    let isHereString = HERE_STRING_START.test(this.#peekToken())
    let node = parseStage()
    while (this.#consumeToken('|')) {
      while (this.#consumeToken('\n'));
      const isCmdlet = CMDLET.test(this.#peekToken())
      const isSelect = SELECT.test(this.#peekToken())
      const start = this.#index
      const producers = [...stages]
      const [head] = stages
      const next = scope.withCommandVisitor(parseStage, (command) => {
        command.pipelineHead ??= head
      })
      const consumer = stages.length === producers.length + 1 ? stages.at(-1) : undefined
      if (consumer && isHereString) consumer.hasHereDocument = true
      isHereString = false
      for (const producer of producers) {
        if (consumer && getLineLimit(consumer)) producer.stdoutTarget ??= consumer
        else producer.obscured = producer.captured = true
      }
      if (isSelect && this.#tokens.slice(start, this.#index).some((token) => EARLY_STOP_PARAMETER.test(token))) {
        node = this.#createEarlyStopNode(node, next, stages)
        continue
      }
      // Piping into a cmdlet preserves a failure status. Piping into a program may discard it, depending on the shell.
      node = createBranch(
        node,
        next,
        createSequence([next, isCmdlet ? { type: 'is-zero', source: 'non-zero' } : FAST_PROGRAM_NODE]),
      )
    }
    return node
  }

  /** `Select-Object -First` stops the producer once it has enough lines, which discards the producer's status. */
  #createEarlyStopNode(producer: ControlFlowNode, consumer: ControlFlowNode, stages: ParsedCommand[]): ControlFlowNode {
    const hasProgram = stages.some(({ program }) => !CMDLET.test(program))
    const slot = hasProgram ? this.#scope.findSlot(NATIVE_STATUS) : undefined
    const invalidateNodes: ControlFlowNode[] = slot === undefined ? [] : [{ type: 'save', source: 'anything', slot }]
    return createSequence([discardStatus(producer), consumer, ...invalidateNodes, FAST_PROGRAM_NODE])
  }

  #parseCommand(): ControlFlowNode {
    const scope = this.#scope
    scope.countCommand()
    while (this.#consumeToken('\n'));
    const assignmentMatch = /^(\$[\w:]+)(=.*)?$/s.exec(this.#peekToken())
    if (assignmentMatch?.[1] && (assignmentMatch[2] || this.#peekToken(1).startsWith('=')))
      return this.#parseAssignment(assignmentMatch[1])
    const hasCallOperator = this.#consumeToken('&')
    const first = this.#peekToken()
    if (!first || COMMAND_TERMINATORS.has(first)) throw new CommandParseError()
    const words: string[] = []
    const nodes: ControlFlowNode[] = []
    let isRedirected = false
    let stdoutTarget: ParsedCommand['stdoutTarget']
    while (this.#peekToken() && !COMMAND_TERMINATORS.has(this.#peekToken())) {
      const token = this.#tokens[this.#index++] ?? ''
      if (OPENING_BRACKET.test(token)) {
        const body = scope.withObscuredOutput(() => this.parseBlock(token.endsWith('(') ? ')' : '}'))
        nodes.push(createUnknownBranch({ type: 'loop', body }))
      } else if (!REDIRECTION.test(token)) words.push(unquoteToken(token))
      else if (!token.includes('&')) {
        const target = unquoteToken(this.#tokens[this.#index++] ?? '')
        if (!token.startsWith('2')) {
          scope.recordWrite(target)
          stdoutTarget = { file: target, appends: token.includes('>>') }
        }
        isRedirected = true
      }
    }
    if (first === 'exit')
      return { type: 'exit', source: nodes.length ? 'anything' : this.#parseStatusSource(words[1] ?? '') }
    if (first === 'throw') return { type: 'exit', source: 'non-zero' }
    const isValue = !hasCallOperator && /^['"$@\d]/.test(first)
    const translate = () =>
      scope.withCommandVisitor(
        () => translateInvocation(words, scope),
        (command) => {
          if (stdoutTarget) command.stdoutTarget ??= stdoutTarget
        },
      )
    const node = isValue
      ? SUCCESS_NODE
      : OPENING_BRACKET.test(first)
        ? GENERIC_PROGRAM_NODE
        : isRedirected
          ? scope.withCapturedOutput(translate)
          : translate()
    const slot = isValue || CMDLET.test(first) ? undefined : scope.allocateSlot(NATIVE_STATUS)
    return createSequence([
      ...nodes,
      node,
      ...(slot === undefined ? [] : [{ type: 'save', source: 'last', slot } as const]),
    ])
  }

  #parseAssignment(name: string): ControlFlowNode {
    if (!this.#peekToken().includes('=')) this.#index++
    const token = this.#tokens[this.#index] ?? ''
    const inlineValue = token.slice(token.indexOf('=') + 1)
    if (inlineValue) this.#tokens[this.#index] = inlineValue
    else this.#index++
    const source = this.#parseStatusSource(this.#peekToken())
    const slot = typeof source === 'number' ? this.#scope.allocateSlot(name) : this.#scope.findSlot(name)
    const value = this.#scope.withCapturedOutput(() => this.#scope.withNesting(() => this.#parsePipeline()))
    return slot === undefined ? value : createSequence([{ type: 'save', source, slot }, value])
  }
}
