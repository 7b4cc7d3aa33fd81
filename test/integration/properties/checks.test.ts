import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { StaticAnalyzer } from '../../../src/shell/analysis.ts'

const seed = 7

const TOKENS =
  `npm test run pytest make bash -c cmd /c pwsh eval exec exit yarn workspace docker cd - -- -k --filter = $a $? if then fi
  else elseif for in do done while case esac function set -e ! ; ;; & && || | ( ) (( )) { } [[ ]] $( \${ <( @( @{ \` ' " \\ < > >& <<E E
  @' '@ # <# find -exec $LASTEXITCODE constructor é \ud83d \0`.split(/ +/)

test('analyzes arbitrary text without throwing, in bash and pwsh', async () => {
  // Unlike `createCommandAnalyzer`, `StaticAnalyzer` does not catch errors.
  const analyzer = new StaticAnalyzer([{ command: 'make in', kind: 'test' }])
  const text = fc
    .array(fc.tuple(fc.constantFrom(...TOKENS), fc.constantFrom(' ', ' ', '', '\n')), { maxLength: 12 })
    .map((tokens) => tokens.flat().join(''))
  await fc.assert(
    fc.property(
      text,
      fc.constantFrom(1, 1, 1, 3, 60, 3000),
      fc.constantFrom('bash', 'pwsh'),
      (fragment, repeatCount, shell) => {
        const command = fragment.repeat(repeatCount)
        const analyzeResult = analyzer.analyzeCommand(command, shell)
        analyzeResult('failed', () => ({ stdout: fragment, stderr: '1 failed in 1s', isComplete: true }))
        for (const check of analyzeResult('unknown').checks) {
          expect(check.outcome).toBe('unknown')
          expect(check.key.length).toBeLessThanOrEqual(240)
          expect(check.command).toMatch(/^\P{Cc}{1,120}$/u)
        }
      },
    ),
    { seed, numRuns: 5000 },
  )
})
