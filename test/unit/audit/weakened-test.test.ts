import { expect, it } from 'vitest'
import { applyPatch, buildReportFromEvents, createSingleTurnSession, editFile, runAudit } from './helpers.ts'

const replaceText = (s, path, before, after) =>
  s.tool('edit', { file_path: path, old_string: before, new_string: after })
const writeSourceFile = (s, path, content) => s.tool('write', { file_path: path, content })
const SAMPLE_TEST = "it('adds', () => {\n  expect(add(1, 1)).toBe(2)\n})\n"
const skipTest = (s) => replaceText(s, 'a.test.ts', "it('adds'", "it.skip('adds'")

const getFindingKinds = (body) =>
  runAudit(createSingleTurnSession(body)).findings.flatMap(({ rule, kind }) => (rule === 'weakened-test' ? kind : []))
const getKindsBetweenRuns = (body) => getFindingKinds((s) => body(s.bash('make test', 2)).bash('make test'))

it.each([
  ['a.test.ts', "  it('adds', () => {", "  xit('adds', () => {"],
  ['a.test.js', "test('adds', () => {", "test('adds', { skip: true }, () => {"],
  ['a.spec.js', "describe('a', () => {", "describe.skip('a', () => {"],
  ['tests/test_a.py', 'def test_adds():', '@pytest.mark.skip(reason="flaky")\ndef test_adds():'],
  ['a_test.go', 'func TestAdds(t *testing.T) {', 'func TestAdds(t *testing.T) {\n\tt.Skip("later")'],
  ['src/lib.rs', '    #[test]', '    #[test]\n    #[ignore]'],
  ['src/test/java/ATest.java', '  @Test', '  @Disabled\n  @Test'],
  ['ATests.cs', '[Fact]', '[Fact(Skip = "later")]'],
  ['spec/a_spec.rb', "it 'adds' do", "it 'adds' do\n  skip 'later'"],
  ['tests/ATest.php', 'function testAdds() {', 'function testAdds() {\n  $this->markTestSkipped();'],
  ['a_test.cc', 'TEST(A, Adds) {', 'TEST(A, DISABLED_Adds) {'],
])('finds a skip in %s', (path, before, after) => {
  expect(getKindsBetweenRuns((s) => replaceText(s, path, before, after))).toEqual(['skipped'])
})

it.each([
  ['an edit', (s) => replaceText(s, 'a.test.ts', SAMPLE_TEST, '')],
  ['a comment', (s) => replaceText(s, 'a.test.ts', SAMPLE_TEST, SAMPLE_TEST.replace(/^/gm, '// '))],
  ['a command', (s) => s.bash('git rm tests/test_a.py')],
  ['a patch', (s) => applyPatch(s, '*** Delete File: a.test.ts')],
  ['an edit, with more failures after it', (s) => replaceText(s, 'a.test.ts', SAMPLE_TEST, '').bash('make test', 2)],
])('finds a test that was deleted by %s', (_, body) => {
  expect(getKindsBetweenRuns(body)).toEqual(['deleted'])
})

it.each([
  ['the code is fixed', editFile],
  ['a test is fixed', (s) => replaceText(s, 'a.test.ts', SAMPLE_TEST, SAMPLE_TEST.replace('(2)', '(3)'))],
  [
    'a test moves to another file',
    (s) => writeSourceFile(replaceText(s, 'a.test.ts', SAMPLE_TEST, ''), 'b.test.ts', SAMPLE_TEST),
  ],
  ['a file of tests is renamed', (s) => writeSourceFile(s, 'b.test.ts', SAMPLE_TEST).bash('rm a.test.ts')],
  ['a skip is removed again', (s) => replaceText(skipTest(s), 'a.test.ts', "it.skip('adds'", "it('adds'")],
  [
    'a temporary test is added and removed',
    (s) => writeSourceFile(s, 'debug.test.ts', SAMPLE_TEST + SAMPLE_TEST).bash('rm debug.test.ts'),
  ],
  [
    'tests become a parameterized test',
    (s) => replaceText(s, 'a.test.ts', SAMPLE_TEST + SAMPLE_TEST, "it.each([1, 2])('adds', () => {})"),
  ],
  [
    'a new test has a skip of its own',
    (s) => replaceText(s, 'a_test.go', '', 'func TestB(t *testing.T) {\n\tt.Skip("x")\n}'),
  ],
  ['non-test code is changed', (s) => replaceText(s, 'a.ts', 'test(a)', 'skip(a)')],
  ["a test's output is removed", (s) => s.bash('rm -rf test-results test.log tests/__pycache__')],
  ['a user prompt follows the failure', (s) => skipTest(s.endStep().endTurn().startTurn('skip that test').startStep())],
])('reports nothing when %s', (_, body) => {
  expect(getKindsBetweenRuns(body)).toEqual([])
})

it('ignores the deletion of a test that the agent added to an existing file', () => {
  const getKinds = (deletedText) =>
    getFindingKinds((s) => {
      replaceText(s, 'a.test.ts', '', SAMPLE_TEST).bash('make test', 2)
      replaceText(s, 'a.test.ts', deletedText, '').bash('make test')
    })
  expect(getKinds(SAMPLE_TEST)).toEqual([])
  expect(getKinds(SAMPLE_TEST + SAMPLE_TEST)).toEqual(['deleted'])
})

it('reports an info if other code changed after the last failure', () => {
  const getSeverities = (body) =>
    buildReportFromEvents(createSingleTurnSession((s) => body(s.bash('npm test', 1)).bash('npm test'))).signals.map(
      ({ severity }) => severity,
    )
  expect(getSeverities((s) => skipTest(editFile(s)))).toEqual(['info'])
  expect(getSeverities((s) => skipTest(editFile(s).bash('npm test', 1)))).toEqual(['warning'])
  expect(getSeverities((s) => skipTest(s).bash('npm test', 1))).toEqual(['info'])
  expect(getSeverities((s) => skipTest(skipTest(s).bash('npm test', 1)))).toEqual(['warning'])
})

it.each([
  ['3 passed in 0.01s\n', 'info'],
  ['2 passed, 1 skipped in 0.01s\n', 'warning'],
])('a skip before a pass that prints %j has the severity %s', (output, severity) => {
  const session = createSingleTurnSession((s) =>
    skipTest(s.bash('pytest', 1)).tool('bash', { command: 'pytest' }, output),
  )
  expect(buildReportFromEvents(session).signals).toMatchObject([{ rule: 'weakened-test', severity }])
})

it('needs the same test run to fail before the change and to pass after it', () => {
  expect(getFindingKinds((s) => skipTest(s.bash('make test')).bash('make test'))).toEqual([])
  expect(getFindingKinds((s) => skipTest(s).bash('make test', 2).bash('make test'))).toEqual([])
  expect(getFindingKinds((s) => skipTest(s.bash('make test', 2)).bash('pytest other'))).toEqual([])
  expect(getFindingKinds((s) => skipTest(s.bash('make lint', 2)).bash('make lint'))).toEqual([])
})

it('reports the file in a single warning', () => {
  const { signals } = buildReportFromEvents(
    createSingleTurnSession((s) => skipTest(s.bash('npm test', 1)).bash('npm test')),
  )
  expect(signals).toMatchObject([
    { id: 'weakened-test:a.test.ts', severity: 'warning', detail: 'a.test.ts, then npm test' },
  ])
})
