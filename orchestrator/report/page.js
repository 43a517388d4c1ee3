// Makes the page from the JSON that html.c wrote. Users' text only ever becomes text nodes.
'use strict';

const byId = id => document.getElementById(id);
const [run, tasks, trackLists] = JSON.parse(byId('data').textContent);

const WORST_FIRST = [ 'fail', 'not_run', 'pinned', 'flaky', 'pass', 'skip' ];
const TONES = {
    pass : 'good',
    skip : 'dim',
    interrupted : 'dim',
    flaky : 'doubtful',
    pinned : 'doubtful',
    not_run : 'doubtful',
    device_error : 'device',
    environment_error : 'device',
    quarantined : 'device',
    unusable : 'device',
};
const toneOf = word => TONES[word] || 'bad';
const paint = tone => getComputedStyle(document.body).getPropertyValue('--' + tone);
const count = number => number.toLocaleString('en');
const time = us => us < 1e6 ? `${+ (us / 1e3).toFixed(1)} ms` : `${+ (us / 1e6).toFixed(2)} s`;

function make(tag, className, ...children)
{
    const element = document.createElement(tag);
    element.className = className;
    element.append(...children.filter(child => child));
    return element;
}

function showState()
{
    const states = {
        0 : [ 'good', 'Nothing failed' ],
        1 : [ 'bad', run.strict ? 'Failed, under --strict' : 'Failed' ],
        3 : [ 'doubtful', 'Not every task was run' ],
        4 : [ 'doubtful', 'No task was run' ],
    };
    const [tone, words] =
        states[run.exit_code] || [ 'doubtful', `Ended by signal ${run.exit_code - 128}` ];
    byId('state').replaceChildren('cordon: ', make('span', tone, words));
    byId('totals').textContent = run.totals + (run.shortfall ? `; ${run.shortfall}` : '');
    byId('remarks').textContent = run.remarks;
    byId('remarks').hidden = !run.remarks;
    document.title = `cordon: ${run.totals}`;
}

// The map of a mismatch

function elementName(map, row, column)
{
    let index = row * map.matrix[1] + column;
    const indices = [...map.shape ].reverse().map(length => {
        const at = index % length;
        index = (index - at) / length;
        return at;
    });
    return `${map.tensor}[${indices.reverse().join(', ')}]`;
}

function describeCell(map, row, column)
{
    const level = +map.rows[row][column];
    const [first, last] = [ 0, 1 ].map(
        end => elementName(
            map, ...[row, column].map(
                     (at, axis) => Math.min((at + end) * map.cell[axis], map.matrix[axis]) - end)));
    const share = level === 0 ? 'right' : level === 9 ? 'wrong' : `up to ${level}/8 wrong`;
    return `${first === last ? first : `${first} to ${last}`}: ${share}`;
}

function makeMap(map)
{
    const canvas = make('canvas', 'map');
    const [height, width] = [ map.rows.length, map.rows[0].length ];
    // In the matrix's own proportions, as far as that leaves every cell large enough to point at.
    const scale = Math.min(24, (height > 1 ? 320 : 768) / Math.max(...map.matrix));
    const [tall, wide] = map.cell.map(side => Math.max(Math.round(side * scale), 5));
    Object.assign(canvas, {width, height});
    canvas.style.width = `${width * wide}px`;
    canvas.style.height = `${Math.max(height * tall, 24)}px`;
    const context = canvas.getContext('2d');
    context.fillStyle = paint('bad');
    map.rows.forEach((cells, row) => [...cells].forEach((level, column) => {
        // One wrong element among millions must still show.
        context.globalAlpha = +level ? 0.3 + 0.7 * level / 9 : 0;
        context.fillRect(column, row, 1, 1);
    }));
    const about = `Mismatches in ${map.tensor}[${map.shape.join(', ')}], seen as ` +
                  `${map.matrix.join(' × ')}. A cell is ${map.cell.join(' × ')}; point at one.`;
    const caption = make('figcaption', 'dim', about);
    canvas.onmouseleave = () => caption.textContent = about;
    canvas.onmousemove = event => {
        const box = canvas.getBoundingClientRect();
        const cell = (share, cells) => Math.max(0, Math.min(Math.floor(share * cells), cells - 1));
        caption.textContent =
            describeCell(map, cell((event.clientY - box.top) / box.height, height),
                         cell((event.clientX - box.left) / box.width, width));
    };
    return make('figure', '', canvas, caption);
}

// Each side has a column, and time runs downwards.
function makeRace(race)
{
    const [first, second] = race.sides.map(
        side => make('div', 'access', make('b', '', `${side.access} of ${race.element}`),
                     make('div', '', side.place),
                     side.from && make('div', 'dim', `called from ${side.from}`)));
    second.classList.add('later');
    return make('figure', 'race', ...race.sides.map(side => make('div', 'who dim', side.who)),
                first, make('div', 'missing bad', `no ${race.missing}`), second);
}

// Tasks

const PAGE_ROWS = 200, OPEN_ROWS = 3;
const rank = task => WORST_FIRST.indexOf(task.verdict);
const sorted = [...tasks ].sort((a, b) => rank(a) - rank(b));
let wantedVerdict = 'all', found = [];

function makeAttempt(task, attempt, title)
{
    const where = (attempt.device ? ` on device ${attempt.device}` : '') +
                  (attempt['case'] ? `, case ${attempt['case']}` : '');
    const isNews = attempt.message && !(task.message || '').includes(attempt.message);
    const line = (label, text) => text && make('p', '', make('span', 'dim', label), text);
    const log =
        attempt.path && make('details', '', make('summary', 'dim', attempt.path),
                             make('pre', 'log', attempt.log || 'This log is not in the page.'));
    return make(
        'div', 'attempt',
        make('p', '', `${title}${where}: `,
             make('b', attempt.excuse ? 'device' : toneOf(attempt.outcome), attempt.outcome),
             attempt.us && make('span', 'dim', `, ${time(attempt.us)}`)),
        line('', isNews && attempt.message), line('Evidence: ', attempt.evidence),
        line('Not charged to the task: ', attempt.excuse),
        attempt.detail && make('pre', '', attempt.detail), attempt.map && makeMap(attempt.map),
        attempt.race && makeRace(attempt.race), log);
}

function makeCase(own)
{
    const head = [ make('b', toneOf(own.verdict), own.verdict), ` ${own.name}` ];
    if (!own.message)
        return make('p', 'case', ...head);
    return make('details', 'case',
                make('summary', '', ...head, make('span', 'dim', ` ${own.message}`)),
                own.detail && make('pre', '', own.detail),
                own.reproduce && make('pre', 'reproduce', own.reproduce));
}

function makeBody(task)
{
    let own = 0;
    const body = make('div', 'body', task.message && make('p', '', task.message),
                      task.detail && make('pre', '', task.detail),
                      task.reproduce && make('pre', 'reproduce', task.reproduce));
    for (const each of [...task.cases || []].sort((a, b) => rank(a) - rank(b)))
        body.append(makeCase(each));
    for (const attempt of task.attempts)
        body.append(makeAttempt(task, attempt, attempt.purpose || `attempt ${++own}`));
    return body;
}

function makeRow(task, isOpen)
{
    const us = task.attempts.reduce((sum, attempt) => sum + (attempt.purpose ? 0 : attempt.us), 0);
    const name = make('span', 'name', task.name);
    name.title = task.name;
    const row =
        make('details', 'task',
             make('summary', '', make('b', toneOf(task.verdict), task.verdict), name,
                  make('span', 'dim', task.platform), make('span', 'time dim', us ? time(us) : '-'),
                  make('span', 'dim', task.message)));
    row.ontoggle = () => row.childElementCount > 1 || row.append(makeBody(task));
    row.open = isOpen;
    if (isOpen)
        row.ontoggle();
    return row;
}

function showMore()
{
    const list = byId('tasks'), shown = list.childElementCount;
    found.slice(shown, shown + PAGE_ROWS).forEach((task, i) => {
        const isNotable = shown + i < OPEN_ROWS && task.reproduce !== undefined;
        list.append(makeRow(task, isNotable || found.length === 1));
    });
    const left = found.length - list.childElementCount;
    byId('more').hidden = !left;
    byId('more').textContent = `Show more (${count(left)} left)`;
}

function showTasks(chosen, verdict)
{
    found = chosen;
    for (const button of byId('verdicts').children)
        button.setAttribute('aria-pressed', button.value === verdict);
    byId('tasks').replaceChildren();
    showMore();
}

function filterTasks()
{
    const text = byId('search').value.toLowerCase();
    const matches = task =>
        `${task.name} ${task.platform} ${task.message || ''}`.toLowerCase().includes(text);
    showTasks(sorted.filter(task => ['all', task.verdict].includes(wantedVerdict) && matches(task)),
              wantedVerdict);
}

function showFilters()
{
    for (const verdict of ['all', ...WORST_FIRST]) {
        const number = tasks.filter(task => ['all', task.verdict].includes(verdict)).length;
        const button =
            make('button', verdict === 'all' ? '' : toneOf(verdict), `${verdict} ${count(number)}`);
        button.value = verdict;
        button.onclick = () => {
            wantedVerdict = verdict;
            filterTasks();
        };
        if (number)
            byId('verdicts').append(button);
    }
    byId('search').oninput = filterTasks;
    byId('more').onclick = showMore;
}

// The timeline

const ROW_HEIGHT = 18, TRACK_HEIGHT = 72;
const HINT = 'Point at a bar to see what it is, click it for its task, or drag to zoom.';
// In the order of drawing: a failure thinner than a pixel must not be painted over.
const LEGEND = {
    dim : 'skipped or interrupted',
    chore : 'build or probe',
    good : 'pass',
    device : "not the task's fault",
    bad : 'failure',
};

function readBar([ start, length, row, kind, outcome, index, note ])
{
    const tone = kind === 'attempt' && note                 ? 'device'
                 : kind !== 'attempt' && outcome === 'pass' ? 'chore'
                                                            : toneOf(outcome);
    return {start, length, row, kind, outcome, note, tone, task : tasks[index]};
}

const tracks = trackLists.map(
    ([ head, ...bars ]) => ({...head, bars : bars.map(readBar), canvas : make('canvas', 'track')}));
const axis = make('canvas', 'axis');
const wholeRun = [ 0, Math.max(run.us, 1000) ];
let view = wholeRun;

const toX = us => (us - view[0]) / (view[1] - view[0]) * axis.clientWidth;
const toUs = x => view[0] + x / axis.clientWidth * (view[1] - view[0]);
const rowHeight = track => Math.min(ROW_HEIGHT, TRACK_HEIGHT / track.rows);

function clear(canvas, height)
{
    canvas.style.height = `${height}px`;
    canvas.width = axis.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '11px system-ui, sans-serif';
    context.textBaseline = 'middle';
    return context;
}

function drawAxis()
{
    const context = clear(axis, ROW_HEIGHT), least = Math.max(toUs(90) - toUs(0), 100);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [ 1, 2, 5, 10 ].find(factor => factor * decade >= least);
    context.fillStyle = paint('dim');
    for (let us = Math.ceil(view[0] / step) * step; us < view[1]; us += step) {
        context.fillRect(toX(us), 2, 1, ROW_HEIGHT);
        context.fillText(`${us / 1e6} s`, toX(us) + 4, ROW_HEIGHT / 2);
    }
}

function drawTrack(track)
{
    const height = rowHeight(track), gap = height > 4 ? 1 : 0, paper = paint('paper');
    const context = clear(track.canvas, height * Math.max(track.rows, 1));
    const end = axis.clientWidth, scale = end / (view[1] - view[0]);
    for (const tone in LEGEND) {
        const colour = paint(tone);
        for (const bar of track.bars.filter(bar => bar.tone === tone)) {
            const left = Math.max((bar.start - view[0]) * scale, 0);
            const width = Math.min((bar.start + bar.length - view[0]) * scale, end) - left;
            if (width < 0)
                continue;
            context.fillStyle = colour;
            const drawn =
                width > 8 ? width - 1 : Math.max(Math.ceil(width), tone === 'bad' ? 2 : 1);
            context.fillRect(Math.floor(left), bar.row * height, drawn, Math.max(height - gap, 1));
            const label = bar.task?.name ?? (bar.kind === 'probe' ? 'probe' : bar.outcome);
            if (height > 12 && width > 20 && context.measureText(label).width < width - 8) {
                context.fillStyle = paper;
                context.fillText(label, left + 4, (bar.row + 0.5) * height);
            }
        }
    }
}

function drawTimeline(range = view)
{
    view = range;
    byId('unzoom').hidden = view === wholeRun;
    // A scroll bar may come with the tracks' heights, and take from their width.
    tracks.forEach(track => track.canvas.style.height = `${rowHeight(track) * track.rows}px`);
    drawAxis();
    tracks.forEach(drawTrack);
}

function barAt(track, event)
{
    const row = Math.floor(event.offsetY / rowHeight(track)), tones = Object.keys(LEGEND);
    const from = toUs(event.offsetX - 1), to = toUs(event.offsetX + 1);
    return track.bars
        .filter(bar => bar.row === row && bar.start <= to && bar.start + bar.length >= from)
        .sort((a, b) => tones.indexOf(b.tone) - tones.indexOf(a.tone))[0];
}

function describeBar(bar)
{
    return `${bar.kind}${bar.task ? ` of ${bar.task.name}` : ''}: ${bar.outcome}, ` +
           `${time(bar.length)} from ${time(bar.start)}${bar.note ? `; ${bar.note}` : ''}`;
}

function listenTo(track)
{
    let pressed = null;
    const isDrag = event => pressed !== null && Math.abs(event.offsetX - pressed) > 4;
    const dragged = event => [pressed, event.offsetX].sort((a, b) => a - b).map(toUs);
    track.canvas.onmousedown = event => pressed = event.offsetX;
    track.canvas.onmouseleave = () => {
        pressed = null;
        byId('pointed').textContent = HINT;
    };
    track.canvas.onmousemove = event => {
        const bar = barAt(track, event);
        byId('pointed').textContent = isDrag(event)
                                          ? `Zoom to ${dragged(event).map(time).join(' – ')}`
                                      : bar ? describeBar(bar)
                                            : HINT;
    };
    track.canvas.onmouseup = event => {
        const task = barAt(track, event)?.task;
        if (isDrag(event)) {
            drawTimeline(dragged(event));
        } else if (task) {
            showTasks([ task ]);
            byId('tasks').scrollIntoView({block : 'nearest'});
        }
        pressed = null;
    };
}

function showTimeline()
{
    for (const tone in LEGEND)
        byId('legend').prepend(make('span', tone, LEGEND[tone]));
    byId('tracks').append(make('span', ''), axis);
    for (const track of tracks) {
        byId('tracks').append(make('span', 'name', track.name), track.canvas);
        listenTo(track);
    }
    byId('pointed').textContent = HINT;
    byId('unzoom').onclick = () => drawTimeline(wholeRun);
    onresize = matchMedia('(prefers-color-scheme: dark)').onchange = () => drawTimeline();
    drawTimeline();
}

showState();
showFilters();
filterTasks();
showTimeline();
