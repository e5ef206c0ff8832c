package corpus

import "strings"

var adjectives = strings.Fields(`amber ancient bitter blue brass bright broken busy calm cheap coastal cold copper
	crooked damp dark deep distant dry dusty eastern empty faded fragile frozen gentle golden green grey heavy hidden
	hollow humble iron large late light little lonely loose lower modern narrow new northern old painted pale plain
	polished quiet rare red rough round royal rusty sharp silent silver simple slow small smooth southern spare steep
	stone sturdy sunken tall thin upper warm western white wide wild wooden yellow`)

var places = strings.Fields(`abbey archive bakery barn bridge brewery canal castle cellar chapel clinic college
	courtyard dam depot dock factory farm ferry forge foundry gallery garden granary harbour hospital hotel island
	kitchen laboratory library lighthouse lodge market mill mine museum observatory orchard palace pier prison quarry
	reservoir school shipyard stable station studio theatre tower tunnel valley vault village vineyard warehouse workshop`)

// verbs are regular and end in a consonant, so that they take -ed and -ing.
var verbs = strings.Fields(`adjust alter assess audit borrow check clean collect connect convert count cover
	deliver design detect discard export extend fasten fill filter fold gather guard import insert inspect
	install join lift list load lock maintain mark mend monitor mount obtain open order pack paint polish print protect
	record recover reject render repair report request return review seal select sort stack stamp test track
	transport unload unpack wash weigh`)

var slots = map[string][]string{
	"adjective": adjectives,
	"place":     places,
	"verb":      verbs,
	"noun": strings.Fields(`anchor axle badge barrel basket beacon beam bell blanket boat boiler bolt book bottle bracket
		brick bucket buffer cable camera candle canoe carpet cart chain chair channel chart chimney circuit clock coin
		column crane crate cup curtain cylinder dial diagram door drum engine envelope fence file flag flask frame furnace
		gate gauge gear glove hammer helmet hinge hose instrument jar journal kettle key ladder lamp lantern
		ledger letter lever loom magnet manual map meter mirror model motor nail needle net oven packet panel parcel
		pattern pipe piston plank plate pulley pump radio rail receipt record ribbon roof rope saddle sail sample scale
		screen sensor shovel shutter signal socket spring stove table tank telescope tent ticket tile tool tray turbine
		valve vessel wagon wheel window wire`),
	"person": strings.Fields(`accountant apprentice architect astronomer baker botanist captain carpenter chemist clerk
		cook courier doctor driver editor engineer farmer ferryman gardener geologist historian inspector jeweller judge
		keeper librarian mason mayor mechanic merchant miller musician navigator nurse painter pilot plumber porter printer
		sailor scientist smith student surveyor tailor teacher translator traveller treasurer weaver`),
	"adverb": strings.Fields(`badly briefly carefully cheerfully eagerly eventually finally hastily later nervously never
		often once openly partly patiently promptly properly quickly quietly rarely reluctantly secretly slowly soon twice`),
	"cause": strings.Fields(`accident budget census delay drought election festival fire flood fog frost harvest inquiry
		inspection journey lawsuit merger migration outage quarrel shortage snowfall storm strike survey tide trial`),
	"quantity": strings.Fields(`age balance cost count depth height length level limit load margin offset pressure price
		rank rate score size speed stock total voltage volume weight width yield`),
	"unit":  strings.Fields(`days hours kilograms litres metres miles minutes paces percent pounds tonnes weeks`),
	"month": strings.Fields(`January February March April May June July August September October November December`),
	"link":  strings.Fields(`after although because before once since unless until when whereas while`),
	"near":  {"above", "behind", "below", "beside", "beyond", "inside", "near", "opposite", "outside", "under"},
	"said":  strings.Fields(`admitted argued believed complained doubted explained feared insisted noticed recalled wrote`),

	"who":   {"the <person1>", "the <person2>", "the <person>", "the <person> from the <place>", "every <person>", "one <person>"},
	"what":  {"the <noun1>", "the <adjective> <noun>", "<number> <noun>s", "some <adjective> <noun>s", "each <noun2>", "the <person>'s <noun>"},
	"where": {"<near> the <place1>", "<near> the <place>", "at the <place>", "on the road to the <place>", "<near> the <adjective> <noun>"},
	"when":  {"in <month>", "during the <cause>", "after the <cause1>", "by the end of <month>", "long before the <cause>", "on day <number>"},
	"clause": {
		"<who> <verb>ed <what>", "<who> <adverb> <verb>ed <what> <where>", "<what> had been <verb>ed <when>",
		"<who> refused to <verb> <what>", "nobody could <verb> <what> <where>", "<who> kept <verb>ing <what>",
		"the <quantity> of <what> fell by <number> <unit>", "<what> looked <adjective> and <adjective>",
	},
	"sentence": {
		"<clause>.", "<when>, <clause>.", "<clause>, <link> <clause>.", "<link> <clause>, <clause>.",
		"<who> <said> that <clause>.", "<clause>; <when>, however, <clause>.", "why would <who> <verb> <what> <when>?",
		`"<verb> <what> first," <who> <said>, "and then <verb> <what>."`,
		"to <verb> <what>, one needs <what>, <what> and about <number> <unit> to spare.",
		"<verb>ing <what> <where> raised its <quantity> from <number> to <number> <unit>.",
		"it was the <cause>, not the <cause>, that made <who> <verb> <what>.",
		"if <clause>, then <who> would have to <verb> <what> <where>.",
		"there were <number> <adjective> <noun>s <where>, most of them <verb>ed <when>.",
		"the more <who> <verb>ed <what>, the less <adjective> it seemed.",
	},

	"id":    {"<noun>", "<quantity>", "<noun>_<quantity>", "<adjective>_<noun>", "max_<quantity>"},
	"op":    {"+", "-", "*", "/", "%"},
	"test":  {"<id1> > <number>", "<id2> == <value>", "<id3> != <id1>", "<value> >= <value>"},
	"value": {"<id1>", "<id2>", "<number>", "<id3> <op> <number>", "<verb>(<id2>)", "<id1>.<quantity>", "<id2>[<number>]"},
	"python": {
		"    <id3> = <value> <op> <value>", "    if <test>:\n        return <value>", "    # <clause>",
		"    for <noun3> in <id1>:\n        <id2>.<verb>(<noun3>, <value>)", "    assert <test>, \"<clause>\"",
		"    while <test>:\n        <id1> -= <value>", "    <id> = [x.<quantity> for x in <id2> if <test>]",
	},
	"script": {
		"  const <id> = <value> <op> <value>;", "  if (<test>) throw new Error(\"cannot <verb> <what>\");", "  // <clause>",
		"  for (const <noun3> of <id1>) <id2>.<verb>(<noun3>);", "  <id3> = await <verb>(<value>, { <quantity>: <number> });",
	},
	"code": {
		"def <verb>_<id>(<id1>, <id2>, <id3>=<number>):\n<python>\n<python>\n<python>\n    return <value>",
		"async function <verb>_<id>(<id1>, <id2>, <id3>) {\n<script>\n<script>\n<script>\n  return <value>;\n}",
		"SELECT <id1>, SUM(<id2>) AS <quantity1>\nFROM <noun>s JOIN <place>s USING (<noun>_id)\nWHERE <test>\nGROUP BY <id1> ORDER BY <quantity1> LIMIT <number>;",
		`{"<person>": "<adjective> <place>", "<quantity>": <number>, "<noun>s": [<number>, <number>], "note": "<clause>"}`,
	},
}
