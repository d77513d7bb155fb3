export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --inset: #f4f5f7; --line: #d9dde3; --text: #1c2128; --faint: #59626e;
  --good: #1a7f45; --bad: #c8282f; --warning: #946300; --accent: #1f5fd1;
  --added: #ddf6e4; --removed: #fde4e4;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1216; --card: #181c22; --inset: #222830; --line: #333b46; --text: #e4e8ee; --faint: #9ba6b4;
    --good: #4cc47c; --bad: #ff7b7b; --warning: #e3b341; --accent: #75aaff;
    --added: #17382a; --removed: #462225;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 62rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; overflow-wrap: anywhere; overflow-anchor: none;
  font: 15px/1.55 system-ui, sans-serif; background: var(--page); color: var(--text);
}
h1 { margin: 0; font-size: 1.5rem; line-height: 1.3; }
h2 { margin: 0; font-size: 1.15rem; }
p, ul, table, pre { margin: .7rem 0; }
ul { padding-left: 1.4rem; }
a { color: var(--accent); }
small { font-size: inherit; color: var(--faint); }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem; margin-top: .3rem; }
section { margin-top: 1rem; padding: 1rem 1.2rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
section > :last-child { margin-bottom: 0; }
section > details { border-top: 1px solid var(--line); }
summary { padding: .45rem 0; cursor: pointer; }
summary::marker { color: var(--faint); }
details details { margin-left: 1rem; }
code { padding: .1em .35em; border-radius: 4px; font: .87em/1.5 ui-monospace, monospace; background: var(--inset); }
pre { overflow-x: auto; border-radius: 6px; background: var(--inset); }
pre code { display: block; width: max-content; min-width: 100%; padding: .6rem .8rem; font-size: 13px; }
pre span { display: block; margin: 0 -.8rem; padding: 0 .8rem; }
.added { background: var(--added); }
.removed { background: var(--removed); }
.hunk { color: var(--faint); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .4rem 1rem .4rem 0; text-align: left; vertical-align: top; }
th { font-size: .85rem; font-weight: 500; color: var(--faint); }
td { min-width: 7rem; border-top: 1px solid var(--line); }
.mark {
  display: inline-block; flex: none; width: 18px; height: 18px; border-radius: 50%; overflow: hidden;
  font: 700 11px/18px system-ui, sans-serif; text-align: center; vertical-align: -3px;
  background: var(--faint); color: var(--card);
}
.good { background: var(--good); }
.bad { background: var(--bad); }
.warning, .stopped { background: var(--warning); }
.note { background: var(--accent); }
.waiting { border: 2px solid var(--faint); background: var(--card); }
.running { border: 3px solid var(--accent); border-right-color: var(--line); background: var(--card); }
@media (prefers-reduced-motion: no-preference) { .running { animation: turn 1s linear infinite; } }
@keyframes turn { to { transform: rotate(1turn); } }
.timeline { margin: 0 0 .5rem 1rem; padding: 0; list-style: none; }
.timeline > li { position: relative; display: flex; gap: .6rem; }
.timeline > li > .mark { position: relative; margin-top: .6rem; }
.timeline > li > div { flex: 1; min-width: 0; }
.timeline > li:not(:last-child)::before {
  content: ''; position: absolute; left: 8px; top: 1.2rem; height: 100%; border-left: 2px solid var(--line);
}
.timeline details { margin-left: 0; }
.timeline summary small { float: right; margin-left: 1rem; }
.timeline p { margin: 0 0 .5rem 1rem; color: var(--accent); }
nav { align-items: center; }
nav form[role='search'] { flex: 1 1 16rem; }
nav label { display: flex; align-items: center; gap: .6rem; }
input, button { padding: .4rem .7rem; border: 1px solid var(--faint); border-radius: 6px; font: inherit; background: var(--card); color: inherit; }
input { flex: 1; min-width: 0; }
button { cursor: pointer; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
section { overflow-x: auto; }
.tree { margin: .2rem 0; padding-left: 0; list-style: none; }
.tree .tree { margin-left: .5rem; padding-left: 1rem; border-left: 2px solid var(--line); }
.tree li { padding: .1rem 0; }
#offline {
  position: fixed; inset: auto 0 0; margin: 0; padding: .5rem; text-align: center;
  background: var(--warning); color: var(--card);
}
@media (max-width: 40rem) {
  body { padding: 1rem .5rem 3rem; }
  section { padding: .8rem; }
  pre code { width: auto; font-size: 12px; white-space: pre-wrap; }
  thead, td:empty { display: none; }
  tr, td { display: block; }
  tr { padding: .4rem 0; border-top: 1px solid var(--line); }
  td { padding: 0; border: 0; }
  td:first-child { font-weight: 600; }
  td[data-label='Waits for'] { color: var(--faint); }
  td[data-label='Waits for']::before { content: 'Waits for '; }
  body:has([role='search']) td:not(:first-child)::before { content: attr(data-label); display: block; margin-top: .3rem; color: var(--faint); }
  .timeline { margin-left: 0; }
  .timeline summary small { display: block; float: none; }
}
`;
