BEGIN TRANSACTION;
CREATE TABLE activity (
	minute BIGINT NOT NULL, 
	station TEXT NOT NULL, 
	crimps BIGINT, 
	rejects BIGINT, 
	shifts BIGINT, 
	held_ms BIGINT, 
	PRIMARY KEY (minute, station)
)
 WITHOUT ROWID

;
INSERT INTO "activity" VALUES(30000000,'press-1',3,1,0,0);
INSERT INTO "activity" VALUES(30000000,'press-2',2,0,0,0);
INSERT INTO "activity" VALUES(30000002,'machine-a',3,0,0,0);
INSERT INTO "activity" VALUES(30000002,'machine-b',2,1,0,0);
CREATE TABLE branches (
	id TEXT NOT NULL, 
	topic TEXT, 
	station TEXT, 
	journal TEXT, 
	seq BIGINT, 
	payload TEXT, 
	taken TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "branches" VALUES('21f33ab25d3497a07a58ff9bf3bd85e6~2-1','verdict','press-2','21f33ab25d3497a07a58ff9bf3bd85e6~2',1,'{"schema":1,"station":"press-2","journal":"21f33ab25d3497a07a58ff9bf3bd85e6~2","time":"2027-01-15T08:00:19.000Z","id":"21f33ab25d3497a07a58ff9bf3bd85e6~2-1","seq":1,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"B-7"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}','21f33ab25d3497a07a58ff9bf3bd85e6-1');
CREATE TABLE conflicts (
	id TEXT, 
	payload TEXT
);
INSERT INTO "conflicts" VALUES('21f33ab25d3497a07a58ff9bf3bd85e6-1','{"schema":1,"station":"press-2","journal":"21f33ab25d3497a07a58ff9bf3bd85e6","time":"2027-01-15T08:00:19.000Z","id":"21f33ab25d3497a07a58ff9bf3bd85e6-1","seq":1,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"B-7"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}');
CREATE TABLE curves (
	journal TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	payload TEXT, 
	PRIMARY KEY (journal, seq)
);
INSERT INTO "curves" VALUES('1f1b859e14249259ae7544885856e874',6,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:08.000Z","id":"1f1b859e14249259ae7544885856e874-c6","seq":6,"rate_hz":1000.0,"samples":[0.0,0.0006,0.0022,0.0049,0.0088,0.0137,0.0197,0.0267,0.0348,0.0439,0.054,0.065,0.077,0.0899,0.1037,0.1183,0.1338,0.15,0.167,0.1846,0.2029,0.2218,0.2413,0.2612,0.2817,0.3025,0.3237,0.3452,0.367,0.389,0.4111,0.4333,0.4556,0.4778,0.5,0.522,0.5439,0.5656,0.5869,0.608,0.6286,0.6488,0.6685,0.6877,0.7063,0.7243,0.7416,0.7582,0.774,0.7891,0.8033,0.8167,0.8291,0.8406,0.8512,0.8608,0.8694,0.8769,0.8834,0.8889,0.8933,0.8966,0.8988,0.8999,0.8999,0.8988,0.8966,0.8933,0.8889,0.8834,0.8769,0.8694,0.8608,0.8512,0.8406,0.8291,0.8167,0.8033,0.7891,0.774,0.7582,0.7416,0.7243,0.7063,0.6877,0.6685,0.6488,0.6286,0.608,0.5869,0.5656,0.5439,0.522,0.5,0.4778,0.4556,0.4333,0.4111,0.389,0.367,0.3452,0.3237,0.3025,0.2817,0.2612,0.2413,0.2218,0.2029,0.1846,0.167,0.15,0.1338,0.1183,0.1037,0.0899,0.077,0.065,0.054,0.0439,0.0348,0.0267,0.0197,0.0137,0.0088,0.0049,0.0022,0.0006,0.0],"curve":[0.0,0.0006,0.0022,0.0049,0.0088,0.0137,0.0197,0.0267,0.0348,0.0439,0.054,0.065,0.077,0.0899,0.1037,0.1183,0.1338,0.15,0.167,0.1846,0.2029,0.2218,0.2413,0.2612,0.2817,0.3025,0.3237,0.3452,0.367,0.389,0.4111,0.4333,0.4556,0.4778,0.5,0.522,0.5439,0.5656,0.5869,0.608,0.6286,0.6488,0.6685,0.6877,0.7063,0.7243,0.7416,0.7582,0.774,0.7891,0.8033,0.8167,0.8291,0.8406,0.8512,0.8608,0.8694,0.8769,0.8834,0.8889,0.8933,0.8966,0.8988,0.8999,0.8999,0.8988,0.8966,0.8933,0.8889,0.8834,0.8769,0.8694,0.8608,0.8512,0.8406,0.8291,0.8167,0.8033,0.7891,0.774,0.7582,0.7416,0.7243,0.7063,0.6877,0.6685,0.6488,0.6286,0.608,0.5869,0.5656,0.5439,0.522,0.5,0.4778,0.4556,0.4333,0.4111,0.389,0.367,0.3452,0.3237,0.3025,0.2817,0.2612,0.2413,0.2218,0.2029,0.1846,0.167,0.15,0.1338,0.1183,0.1037,0.0899,0.077,0.065,0.054,0.0439,0.0348,0.0267,0.0197,0.0137,0.0088,0.0049,0.0022,0.0006,0.0],"band":{"low":[0.0,0.0006,0.0023,0.0052,0.0093,0.0145,0.0208,0.0282,0.0367,0.0463,0.057,0.0686,0.0813,0.0949,0.1095,0.1249,0.1412,0.1583,0.1762,0.1949,0.2142,0.2341,0.2547,0.2757,0.2973,0.3193,0.3417,0.3644,0.3874,0.4106,0.4339,0.4574,0.4809,0.5044,0.5278,0.551,0.5741,0.597,0.6195,0.6417,0.6635,0.6849,0.7057,0.7259,0.7456,0.7645,0.7828,0.8003,0.817,0.8329,0.8479,0.862,0.8752,0.8873,0.8985,0.9086,0.9177,0.9257,0.9325,0.9383,0.9429,0.9464,0.9487,0.9499,0.9499,0.9487,0.9464,0.9429,0.9383,0.9325,0.9257,0.9177,0.9086,0.8985,0.8873,0.8752,0.862,0.8479,0.8329,0.817,0.8003,0.7828,0.7645,0.7456,0.7259,0.7057,0.6849,0.6635,0.6417,0.6195,0.597,0.5741,0.551,0.5278,0.5044,0.4809,0.4574,0.4339,0.4106,0.3874,0.3644,0.3417,0.3193,0.2973,0.2757,0.2547,0.2341,0.2142,0.1949,0.1762,0.1583,0.1412,0.1249,0.1095,0.0949,0.0813,0.0686,0.057,0.0463,0.0367,0.0282,0.0208,0.0145,0.0093,0.0052,0.0023,0.0006,0.0],"high":[0.0,0.0006,0.0026,0.0058,0.0102,0.016,0.023,0.0312,0.0406,0.0512,0.063,0.0758,0.0898,0.1049,0.121,0.1381,0.1561,0.175,0.1948,0.2154,0.2367,0.2588,0.2815,0.3048,0.3286,0.3529,0.3777,0.4028,0.4282,0.4538,0.4796,0.5055,0.5315,0.5574,0.5833,0.6091,0.6346,0.6598,0.6848,0.7093,0.7334,0.757,0.78,0.8024,0.8241,0.845,0.8652,0.8846,0.9031,0.9206,0.9372,0.9528,0.9673,0.9807,0.9931,1.0043,1.0143,1.0231,1.0307,1.037,1.0421,1.046,1.0486,1.0498,1.0498,1.0486,1.046,1.0421,1.037,1.0307,1.0231,1.0143,1.0043,0.9931,0.9807,0.9673,0.9528,0.9372,0.9206,0.9031,0.8846,0.8652,0.845,0.8241,0.8024,0.78,0.757,0.7334,0.7093,0.6848,0.6598,0.6346,0.6091,0.5833,0.5574,0.5315,0.5055,0.4796,0.4538,0.4282,0.4028,0.3777,0.3529,0.3286,0.3048,0.2815,0.2588,0.2367,0.2154,0.1948,0.175,0.1561,0.1381,0.121,0.1049,0.0898,0.0758,0.063,0.0512,0.0406,0.0312,0.023,0.016,0.0102,0.0058,0.0026,0.0006,0.0]}}');
CREATE TABLE deliveries (
	roll_out INTEGER NOT NULL, 
	station TEXT NOT NULL, 
	state TEXT, 
	answer TEXT, 
	attempt INTEGER, 
	sent_ms BIGINT, 
	journal TEXT, 
	PRIMARY KEY (roll_out, station)
)
 WITHOUT ROWID

;
INSERT INTO "deliveries" VALUES(1,'press-1','waiting',NULL,0,NULL,NULL);
CREATE TABLE events (
	journal TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	station TEXT, 
	kind TEXT, 
	time_ms BIGINT, 
	after_seq BIGINT, 
	setup BIGINT, 
	command TEXT, 
	subject TEXT, 
	PRIMARY KEY (journal, number)
);
INSERT INTO "events" VALUES('1f1b859e14249259ae7544885856e874',1,'press-1','settings',1800000004000,3,1,NULL,'5e771265');
INSERT INTO "events" VALUES('1f1b859e14249259ae7544885856e874',2,'press-1','acknowledge',1800000009000,6,1,NULL,NULL);
INSERT INTO "events" VALUES('1f1b859e14249259ae7544885856e874',3,'press-1','labelled',1800000010000,6,NULL,NULL,NULL);
CREATE TABLE gaps (
	station TEXT, 
	journal TEXT NOT NULL, 
	first_seq BIGINT NOT NULL, 
	last_seq BIGINT, 
	topic TEXT NOT NULL, 
	PRIMARY KEY (journal, first_seq, topic)
)
 WITHOUT ROWID

;
INSERT INTO "gaps" VALUES('press-1','1f1b859e14249259ae7544885856e874',3,3,'verdict');
CREATE TABLE lost_sessions (
	since_ms BIGINT, 
	until_ms BIGINT
);
CREATE TABLE marks (
	journal TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	number BIGINT, 
	word TEXT, 
	person TEXT, 
	time_ms BIGINT, 
	PRIMARY KEY (journal, seq, kind)
)
 WITHOUT ROWID

;
INSERT INTO "marks" VALUES('1f1b859e14249259ae7544885856e874',6,'acknowledge',2,'scrap','ann',1800000009000);
INSERT INTO "marks" VALUES('1f1b859e14249259ae7544885856e874',6,'label',3,'no_wire',NULL,1800000010000);
CREATE TABLE messages (
	id TEXT NOT NULL, 
	topic TEXT, 
	station TEXT, 
	journal TEXT, 
	seq BIGINT, 
	payload TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-1','verdict','press-1','1f1b859e14249259ae7544885856e874',1,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:01.000Z","id":"1f1b859e14249259ae7544885856e874-1","seq":1,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"A-1042"},"verdict":"teach","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":null,"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-2','verdict','press-1','1f1b859e14249259ae7544885856e874',2,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:02.000Z","id":"1f1b859e14249259ae7544885856e874-2","seq":2,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"A-1042"},"verdict":"teach","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":null,"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-e1','event','press-1','1f1b859e14249259ae7544885856e874',NULL,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:04.000Z","id":"1f1b859e14249259ae7544885856e874-e1","number":1,"after_seq":3,"kind":"settings","detail":{"job":"A-12","setup":1,"text":"settings.","values":{"content":{"peak_tolerance_percent":15,"work_tolerance_percent":15,"false_reject_rate":0.001}},"settings":"5e771265"}}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-4','verdict','press-1','1f1b859e14249259ae7544885856e874',4,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:05.000Z","id":"1f1b859e14249259ae7544885856e874-4","seq":4,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"A-1042"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-5','verdict','press-1','1f1b859e14249259ae7544885856e874',5,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:06.000Z","id":"1f1b859e14249259ae7544885856e874-5","seq":5,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"A-1042"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-6','verdict','press-1','1f1b859e14249259ae7544885856e874',6,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:07.000Z","id":"1f1b859e14249259ae7544885856e874-6","seq":6,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"A-1042"},"verdict":"nok","defect":"missing_strand","score":0.93,"reasons":["work in compaction 6.1% below reference"],"findings":[{"code":"below","feature":"work_compaction","percent":6.1,"values":{}}],"zone":"compaction","model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-e2','event','press-1','1f1b859e14249259ae7544885856e874',NULL,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:09.000Z","id":"1f1b859e14249259ae7544885856e874-e2","number":2,"after_seq":6,"kind":"acknowledge","detail":{"job":"A-12","setup":1,"text":"acknowledge.","values":{"seqs":[6],"as":"scrap","lifted":["reject"]},"seqs":[6],"word":"scrap","user":"ann","ok":true}}');
INSERT INTO "messages" VALUES('1f1b859e14249259ae7544885856e874-e3','event','press-1','1f1b859e14249259ae7544885856e874',NULL,'{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:10.000Z","id":"1f1b859e14249259ae7544885856e874-e3","number":3,"after_seq":6,"kind":"labelled","detail":{"job":"A-12","setup":1,"text":"labelled.","values":{},"labels":{"no_wire":[6]}}}');
INSERT INTO "messages" VALUES('21f33ab25d3497a07a58ff9bf3bd85e6-1','verdict','press-2','21f33ab25d3497a07a58ff9bf3bd85e6',1,'{"schema":1,"station":"press-2","journal":"21f33ab25d3497a07a58ff9bf3bd85e6","time":"2027-01-15T08:00:13.000Z","id":"21f33ab25d3497a07a58ff9bf3bd85e6-1","seq":1,"clock_synced":true,"job":"A-12","setup":1,"context":{"order":"B-6"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null}');
INSERT INTO "messages" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab-1','verdict','machine-a','f9c8c7ddcf3d5f566fd679f65db5dcab',1,'{"schema":1,"station":"machine-a","journal":"f9c8c7ddcf3d5f566fd679f65db5dcab","time":"2027-01-15T08:02:01.000Z","id":"f9c8c7ddcf3d5f566fd679f65db5dcab-1","seq":1,"clock_synced":true,"job":"ring","setup":1,"context":{"order":"C-3"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null,"part":"L-1"}');
INSERT INTO "messages" VALUES('1fb1404a9738d5ed2105851ea039037f-1','verdict','machine-b','1fb1404a9738d5ed2105851ea039037f',1,'{"schema":1,"station":"machine-b","journal":"1fb1404a9738d5ed2105851ea039037f","time":"2027-01-15T08:02:01.000Z","id":"1fb1404a9738d5ed2105851ea039037f-1","seq":1,"clock_synced":true,"job":"blade","setup":1,"context":{"order":"C-3"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null,"part":"L-1"}');
INSERT INTO "messages" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab-2','verdict','machine-a','f9c8c7ddcf3d5f566fd679f65db5dcab',2,'{"schema":1,"station":"machine-a","journal":"f9c8c7ddcf3d5f566fd679f65db5dcab","time":"2027-01-15T08:02:02.000Z","id":"f9c8c7ddcf3d5f566fd679f65db5dcab-2","seq":2,"clock_synced":true,"job":"ring","setup":1,"context":{"order":"C-3"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null,"part":"L-2"}');
INSERT INTO "messages" VALUES('1fb1404a9738d5ed2105851ea039037f-2','verdict','machine-b','1fb1404a9738d5ed2105851ea039037f',2,'{"schema":1,"station":"machine-b","journal":"1fb1404a9738d5ed2105851ea039037f","time":"2027-01-15T08:02:02.000Z","id":"1fb1404a9738d5ed2105851ea039037f-2","seq":2,"clock_synced":true,"job":"blade","setup":1,"context":{"order":"C-3"},"verdict":"nok","defect":"missing_strand","score":0.93,"reasons":["work in compaction 6.1% below reference"],"findings":[{"code":"below","feature":"work_compaction","percent":6.1,"values":{}}],"zone":"compaction","model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null,"part":"L-2"}');
INSERT INTO "messages" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab-3','verdict','machine-a','f9c8c7ddcf3d5f566fd679f65db5dcab',3,'{"schema":1,"station":"machine-a","journal":"f9c8c7ddcf3d5f566fd679f65db5dcab","time":"2027-01-15T08:02:03.000Z","id":"f9c8c7ddcf3d5f566fd679f65db5dcab-3","seq":3,"clock_synced":true,"job":"ring","setup":1,"context":{"order":"C-3"},"verdict":"ok","defect":null,"score":0.1234,"reasons":[],"findings":[],"zone":null,"model":"3f66e1d2a07c","latency_ms":0.412,"simulated":true,"settings":"5e771265","measures":{"peak":2.5123,"work":1.2345,"peak_percent":0.5,"work_percent":-0.25},"challenge":null,"shadow":null,"part":"L-3"}');
CREATE TABLE origins (
	id TEXT NOT NULL, 
	station TEXT, 
	journal TEXT, 
	job TEXT, 
	context TEXT, 
	model TEXT, 
	settings TEXT, 
	setup BIGINT, 
	simulated BOOLEAN, 
	clock_synced BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "origins" VALUES('8e2a3f3aa62b7f9504172f0b','press-1','1f1b859e14249259ae7544885856e874','A-12','{"order":"A-1042"}','3f66e1d2a07c','5e771265',1,1,1);
INSERT INTO "origins" VALUES('2b40efd9ab6d895f328b567e','press-2','21f33ab25d3497a07a58ff9bf3bd85e6','A-12','{"order":"B-6"}','3f66e1d2a07c','5e771265',1,1,1);
INSERT INTO "origins" VALUES('20831ce9f79b916cb09832f8','press-2','21f33ab25d3497a07a58ff9bf3bd85e6~2','A-12','{"order":"B-7"}','3f66e1d2a07c','5e771265',1,1,1);
INSERT INTO "origins" VALUES('ff89e050287c1e2bc7a989f4','machine-a','f9c8c7ddcf3d5f566fd679f65db5dcab','ring','{"order":"C-3"}','3f66e1d2a07c','5e771265',1,1,1);
INSERT INTO "origins" VALUES('030a031e01fbd7b7d1eba6b7','machine-b','1fb1404a9738d5ed2105851ea039037f','blade','{"order":"C-3"}','3f66e1d2a07c','5e771265',1,1,1);
CREATE TABLE parts (
	journal TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	station TEXT, 
	part TEXT, 
	part_tag TEXT, 
	order_tag TEXT, 
	setup BIGINT, 
	time_ms BIGINT, 
	passed BOOLEAN, 
	PRIMARY KEY (journal, seq)
)
 WITHOUT ROWID

;
INSERT INTO "parts" VALUES('1fb1404a9738d5ed2105851ea039037f',1,'machine-b','L-1','l-1','c-3',1,1800000121000,1);
INSERT INTO "parts" VALUES('1fb1404a9738d5ed2105851ea039037f',2,'machine-b','L-2','l-2','c-3',1,1800000122000,0);
INSERT INTO "parts" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab',1,'machine-a','L-1','l-1','c-3',1,1800000121000,1);
INSERT INTO "parts" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab',2,'machine-a','L-2','l-2','c-3',1,1800000122000,1);
INSERT INTO "parts" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab',3,'machine-a','L-3','l-3','c-3',1,1800000123000,1);
CREATE TABLE recorder (
	format INTEGER, 
	connected_ms BIGINT, 
	caught_up_ms BIGINT, 
	away BOOLEAN
);
INSERT INTO "recorder" VALUES(3,NULL,NULL,NULL);
CREATE TABLE rewinds (
	station TEXT, 
	journal TEXT, 
	whole_seq BIGINT, 
	since_ms BIGINT, 
	until_ms BIGINT
);
CREATE TABLE roll_outs (
	number INTEGER NOT NULL, 
	time_ms BIGINT, 
	token TEXT, 
	change TEXT, 
	takes_back INTEGER, 
	command TEXT, 
	PRIMARY KEY (number)
);
INSERT INTO "roll_outs" VALUES(1,1798945548949,'ad91637cd9bd8146','{"what":"recipes","name":"recipes.csv","by":"ann","model":null,"job":null,"back":false,"to_all":true,"replaces":[]}',NULL,'{"action":"recipes","recipes":[{"job":"A-12","peak_tolerance_percent":8}],"anyway":false}');
CREATE TABLE sequences (
	journal TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	station TEXT, 
	highest BIGINT, 
	PRIMARY KEY (journal, topic)
)
 WITHOUT ROWID

;
INSERT INTO "sequences" VALUES('1f1b859e14249259ae7544885856e874','event','press-1',3);
INSERT INTO "sequences" VALUES('1f1b859e14249259ae7544885856e874','verdict','press-1',6);
INSERT INTO "sequences" VALUES('1fb1404a9738d5ed2105851ea039037f','verdict','machine-b',2);
INSERT INTO "sequences" VALUES('21f33ab25d3497a07a58ff9bf3bd85e6','verdict','press-2',1);
INSERT INTO "sequences" VALUES('f9c8c7ddcf3d5f566fd679f65db5dcab','verdict','machine-a',3);
CREATE TABLE set_aside (
	number INTEGER NOT NULL, 
	time_ms BIGINT, 
	bytes BIGINT, 
	topic TEXT, 
	reason TEXT, 
	beginning TEXT, 
	PRIMARY KEY (number)
);
CREATE TABLE stations (
	station TEXT NOT NULL, 
	status TEXT, 
	state TEXT, 
	heard_ms BIGINT, 
	status_ms BIGINT, 
	held_since_ms BIGINT, 
	retired BOOLEAN, 
	PRIMARY KEY (station)
);
INSERT INTO "stations" VALUES('press-1','{"schema":1,"station":"press-1","journal":"1f1b859e14249259ae7544885856e874","time":"2027-01-15T08:00:11.000Z","state":"ready","job":"A-12","context":{"order":"A-1042"},"holds":[],"backlog":0,"last_seq":6,"last_event":3,"commands":true,"clock_synced":true,"repeat_s":5}','ready',1800000011000,1800000011000,1800000011000,0);
INSERT INTO "stations" VALUES('press-2','{"schema":1,"station":"press-2","journal":"21f33ab25d3497a07a58ff9bf3bd85e6","time":"2027-01-15T08:00:20.000Z","state":"stopped","job":"A-12","context":{"order":"B-7"},"holds":[],"backlog":0,"last_seq":1,"last_event":0,"commands":true,"clock_synced":true,"repeat_s":5}','stopped',1800000020000,1800000020000,1800000020000,0);
INSERT INTO "stations" VALUES('machine-a',NULL,NULL,1800000125000,NULL,NULL,0);
INSERT INTO "stations" VALUES('machine-b',NULL,NULL,1800000125000,NULL,NULL,0);
CREATE TABLE subgroups (
	origin TEXT NOT NULL, 
	base_seq BIGINT NOT NULL, 
	minute BIGINT NOT NULL, 
	first_ms BIGINT, 
	last_ms BIGINT, 
	ok INTEGER, 
	nok INTEGER, 
	undecided INTEGER, 
	teach INTEGER, 
	challenge INTEGER, 
	measured INTEGER, 
	peak_sum DOUBLE, 
	peak_squares DOUBLE, 
	work_sum DOUBLE, 
	work_squares DOUBLE, 
	scaled INTEGER DEFAULT '0', 
	newtons_sum DOUBLE DEFAULT '0', 
	PRIMARY KEY (origin, base_seq, minute)
)
 WITHOUT ROWID

;
INSERT INTO "subgroups" VALUES('030a031e01fbd7b7d1eba6b7',0,30000002,1800000121000,1800000122000,2,4,0,0,0,1,0.5,0.25,-0.25,0.0625,0,0.0);
INSERT INTO "subgroups" VALUES('20831ce9f79b916cb09832f8',0,30000000,1800000019000,1800000019000,2,0,0,0,0,1,0.5,0.25,-0.25,0.0625,0,0.0);
INSERT INTO "subgroups" VALUES('2b40efd9ab6d895f328b567e',0,30000000,1800000013000,1800000013000,2,0,0,0,0,1,0.5,0.25,-0.25,0.0625,0,0.0);
INSERT INTO "subgroups" VALUES('8e2a3f3aa62b7f9504172f0b',0,30000000,1800000001000,1800000007000,48,64,0,6,0,2,1.0,0.5,-0.5,0.125,0,0.0);
INSERT INTO "subgroups" VALUES('ff89e050287c1e2bc7a989f4',0,30000002,1800000121000,1800000123000,14,0,0,0,0,3,1.5,0.75,-0.75,0.1875,0,0.0);
CREATE TABLE tags (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	PRIMARY KEY (name, value, origin)
)
 WITHOUT ROWID

;
INSERT INTO "tags" VALUES('job','a-12','20831ce9f79b916cb09832f8');
INSERT INTO "tags" VALUES('job','a-12','2b40efd9ab6d895f328b567e');
INSERT INTO "tags" VALUES('job','a-12','8e2a3f3aa62b7f9504172f0b');
INSERT INTO "tags" VALUES('job','blade','030a031e01fbd7b7d1eba6b7');
INSERT INTO "tags" VALUES('job','ring','ff89e050287c1e2bc7a989f4');
INSERT INTO "tags" VALUES('order','a-1042','8e2a3f3aa62b7f9504172f0b');
INSERT INTO "tags" VALUES('order','b-6','2b40efd9ab6d895f328b567e');
INSERT INTO "tags" VALUES('order','b-7','20831ce9f79b916cb09832f8');
INSERT INTO "tags" VALUES('order','c-3','030a031e01fbd7b7d1eba6b7');
INSERT INTO "tags" VALUES('order','c-3','ff89e050287c1e2bc7a989f4');
CREATE TABLE unpassed (
	journal TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	kind TEXT, 
	time_ms BIGINT, 
	PRIMARY KEY (journal, seq)
)
 WITHOUT ROWID

;
INSERT INTO "unpassed" VALUES('1fb1404a9738d5ed2105851ea039037f',2,'nok',1800000122000);
CREATE TABLE unwitnessed (
	station TEXT NOT NULL, 
	journal TEXT NOT NULL, 
	since_ms BIGINT NOT NULL, 
	until_ms BIGINT, 
	first_seq BIGINT, 
	last_seq BIGINT, 
	clock_error_ms BIGINT, 
	PRIMARY KEY (station, journal, since_ms)
)
 WITHOUT ROWID

;
INSERT INTO "unwitnessed" VALUES('press-1','1f1b859e14249259ae7544885856e874',0,1800000011000,1,6,0);
INSERT INTO "unwitnessed" VALUES('press-2','21f33ab25d3497a07a58ff9bf3bd85e6',0,1800000014000,1,1,0);
CREATE TABLE vouches (
	station TEXT NOT NULL, 
	journal TEXT NOT NULL, 
	first_ms BIGINT, 
	heard_ms BIGINT, 
	status TEXT, 
	state TEXT, 
	vouched_ms BIGINT, 
	last_seq BIGINT, 
	last_event BIGINT, 
	status_ms BIGINT, 
	crimped_ms BIGINT, 
	clock_error_ms BIGINT, 
	starts TEXT, 
	unwitnessed_ms BIGINT, 
	unwitnessed_seq BIGINT, 
	rewound_seq BIGINT, 
	replaced_ms BIGINT, 
	retired_ms BIGINT, 
	twin BOOLEAN, 
	PRIMARY KEY (station, journal)
);
INSERT INTO "vouches" VALUES('press-1','1f1b859e14249259ae7544885856e874',1800000011000,1800000011000,'{"journal":"1f1b859e14249259ae7544885856e874","state":"ready","job":"A-12","context":{"order":"A-1042"},"first_seq":0,"first_event":0,"repeat_s":5.0}','ready',1800000011000,6,3,1800000011000,1800000011000,0,'[]',0,1,NULL,NULL,NULL,0);
INSERT INTO "vouches" VALUES('press-2','21f33ab25d3497a07a58ff9bf3bd85e6',1800000014000,1800000020000,'{"journal":"21f33ab25d3497a07a58ff9bf3bd85e6","state":"stopped","job":"A-12","context":{"order":"B-7"},"first_seq":0,"first_event":0,"repeat_s":5.0}','stopped',1800000020000,1,0,1800000020000,1800000014000,0,'[]',NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "vouches" VALUES('machine-b','1fb1404a9738d5ed2105851ea039037f',1800000125000,1800000125000,NULL,NULL,NULL,0,0,0,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "vouches" VALUES('machine-a','f9c8c7ddcf3d5f566fd679f65db5dcab',1800000125000,1800000125000,NULL,NULL,NULL,0,0,0,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0);
CREATE INDEX by_seq ON messages (journal, seq);
CREATE INDEX branches_by_taken ON branches (taken);
CREATE INDEX branches_by_seq ON branches (journal, seq);
CREATE INDEX origins_by_setup ON origins (journal, setup);
CREATE INDEX events_by_kind ON events (kind, time_ms);
CREATE INDEX events_by_setup ON events (journal, setup, kind);
CREATE INDEX events_by_command ON events (command);
CREATE INDEX events_by_subject ON events (subject);
CREATE INDEX deliveries_by_state ON deliveries (state);
CREATE INDEX parts_by_tags ON parts (part_tag, order_tag);
COMMIT;
