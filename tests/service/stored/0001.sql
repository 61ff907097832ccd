BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE analyses (
	id INTEGER NOT NULL,
	input_id INTEGER NOT NULL,
	status VARCHAR(16) NOT NULL,
	reason VARCHAR,
	model VARCHAR NOT NULL,
	suspicion DOUBLE,
	details JSON NOT NULL,
	seconds JSON NOT NULL,
	created_at DATETIME NOT NULL,
	CONSTRAINT pk_analyses PRIMARY KEY (id),
	CONSTRAINT fk_analyses_input_id FOREIGN KEY(input_id) REFERENCES inputs (id) ON DELETE CASCADE
);
INSERT INTO "analyses" VALUES(1,1,'done',NULL,'network-785cbb4172',0.98171,'{"rows": 544, "columns": 512, "pixel_aspect": 1.0}','{"decode": 0.0012432280000211904, "detect": 0.7736912099999245, "total": 1.013217}','2027-01-02 11:55:00.957048');
INSERT INTO "analyses" VALUES(2,2,'done',NULL,'ct-fusion 0.1.0, sum, Brock 2b',0.91,'{"ranked_by": "risk", "rule": "sum", "brock_model": "2b", "calibrations": {"cad": null}, "measured": false, "notes": ["cad has no calibration: its scores were taken as they are."]}','{"decode_ct": 7.11000211595092e-07, "fuse_and_measure": 0.002470958000230894, "total": 0.438756}','2027-01-02 11:55:01.603122');
CREATE TABLE cad_systems (
	name VARCHAR NOT NULL,
	document JSON NOT NULL,
	CONSTRAINT pk_cad_systems PRIMARY KEY (name)
);
CREATE TABLE candidates (
	analysis_id INTEGER NOT NULL,
	rank INTEGER NOT NULL,
	score DOUBLE,
	marker JSON NOT NULL,
	CONSTRAINT pk_candidates PRIMARY KEY (analysis_id, rank),
	CONSTRAINT fk_candidates_analysis_id FOREIGN KEY(analysis_id) REFERENCES analyses (id) ON DELETE CASCADE
);
INSERT INTO "candidates" VALUES(1,0,0.98171,'{"x": 141.7, "y": 313.1, "diameter_px": 47.4, "diameter_mm": 33.2, "score": 0.98171, "false_marks_per_image": 0.0, "side": "right", "outline": null}');
INSERT INTO "candidates" VALUES(1,1,0.965192,'{"x": 373.4, "y": 201.0, "diameter_px": 53.8, "diameter_mm": 37.7, "score": 0.965192, "false_marks_per_image": 0.006289308176100629, "side": "left", "outline": null}');
INSERT INTO "candidates" VALUES(2,0,2.30897939825276066194e-01,'{"kind": "ct", "x": -50.1, "y": 12.0, "z": -130.5, "diameter_mm": 15.0, "volume_mm3": null, "type": "solid", "lobe": "RUL", "lobe_estimated": false, "side": "right", "systems": ["cad"], "nodule_score": 0.91, "malignancy_probability": 0.25373399980799566, "score": 0.23089793982527607, "shown": true, "assumed": ["family_history", "emphysema", "nodule_count", "spiculated"], "long_axis_mm": null, "short_axis_mm": null, "solid_part_mm": null, "lung_rads": "4B", "flags": [], "image_uid": null, "image_x": null, "image_y": null, "radius_px": null, "pixel_aspect": 1.0}');
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	report_id INTEGER NOT NULL,
	destination VARCHAR NOT NULL,
	format VARCHAR NOT NULL,
	status VARCHAR(16) NOT NULL,
	reason VARCHAR,
	attempts INTEGER NOT NULL,
	revision INTEGER NOT NULL,
	queued_at DATETIME NOT NULL,
	updated_at DATETIME NOT NULL,
	CONSTRAINT fk_deliveries_report_id FOREIGN KEY(report_id) REFERENCES reports (id) ON DELETE CASCADE,
	CONSTRAINT uq_deliveries_report_id_destination_format UNIQUE (report_id, destination, format)
);
CREATE TABLE feedback (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	input_id INTEGER NOT NULL,
	verdict VARCHAR(16) NOT NULL,
	x DOUBLE,
	y DOUBLE,
	diameter_px DOUBLE,
	reader VARCHAR NOT NULL,
	key_name VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	CONSTRAINT fk_feedback_input_id FOREIGN KEY(input_id) REFERENCES inputs (id) ON DELETE CASCADE
);
CREATE TABLE fusion_rules (
	name VARCHAR NOT NULL,
	document JSON NOT NULL,
	CONSTRAINT pk_fusion_rules PRIMARY KEY (name)
);
CREATE TABLE heartbeats (
	executor VARCHAR NOT NULL,
	workers INTEGER NOT NULL,
	seen_at DATETIME NOT NULL,
	CONSTRAINT pk_heartbeats PRIMARY KEY (executor)
);
CREATE TABLE inputs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	study_id INTEGER NOT NULL,
	uid VARCHAR NOT NULL,
	kind VARCHAR(16) NOT NULL,
	status VARCHAR(16) NOT NULL,
	reason VARCHAR,
	suspicion DOUBLE,
	revision INTEGER NOT NULL,
	caller VARCHAR NOT NULL,
	routes JSON NOT NULL,
	received_at DATETIME NOT NULL,
	sliced_at DATETIME,
	queued_at DATETIME NOT NULL,
	CONSTRAINT fk_inputs_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "inputs" VALUES(1,1,'1.2.4.1','radiograph','done',NULL,0.98171,1,'local','[]','2027-01-02 11:54:59.892423',NULL,'2027-01-02 11:54:59.892499');
INSERT INTO "inputs" VALUES(2,2,'1.2.3.9','ct','done',NULL,0.91,1,'local','[]','2027-01-02 11:55:01.163261',NULL,'2027-01-02 11:55:01.163423');
CREATE TABLE instances (
	id INTEGER NOT NULL,
	input_id INTEGER NOT NULL,
	uid VARCHAR NOT NULL,
	held BOOLEAN NOT NULL,
	file VARCHAR NOT NULL,
	CONSTRAINT pk_instances PRIMARY KEY (id),
	CONSTRAINT fk_instances_input_id FOREIGN KEY(input_id) REFERENCES inputs (id) ON DELETE CASCADE,
	CONSTRAINT uq_instances_file UNIQUE (file)
);
INSERT INTO "instances" VALUES(1,1,'1.2.4.1',0,'20270102-c61740657c5a4bfb935bf7dfea296515.dcm');
CREATE TABLE marker_lists (
	id INTEGER NOT NULL,
	input_id INTEGER NOT NULL,
	instance_uid VARCHAR,
	document JSON,
	received_at DATETIME NOT NULL,
	CONSTRAINT pk_marker_lists PRIMARY KEY (id),
	CONSTRAINT fk_marker_lists_input_id FOREIGN KEY(input_id) REFERENCES inputs (id) ON DELETE CASCADE
);
INSERT INTO "marker_lists" VALUES(1,2,NULL,'{"study_uid": "1.2.3", "series_uid": "1.2.3.9", "frame_of_reference_uid": "1.2.3.8", "accession_number": null, "rule": null, "brock_model": null, "patient": {"id": "P1", "name": "Test^Patient", "age": 65.0, "sex": "F", "family_history": null, "emphysema": null, "nodule_count": null}, "systems": [{"name": "cad", "detects": null, "markers": [{"x": -50.1, "y": 12.0, "z": -130.5, "score": 0.91, "diameter_mm": 15.0, "volume_mm3": null, "type": "solid", "lobe": "RUL", "spiculated": null}]}]}','2027-01-02 11:55:01.165605');
CREATE TABLE report_files (
	report_id INTEGER NOT NULL,
	format VARCHAR NOT NULL,
	file VARCHAR NOT NULL,
	CONSTRAINT pk_report_files PRIMARY KEY (report_id, format),
	CONSTRAINT fk_report_files_report_id FOREIGN KEY(report_id) REFERENCES reports (id) ON DELETE CASCADE,
	CONSTRAINT uq_report_files_file UNIQUE (file)
);
CREATE TABLE reports (
	id INTEGER NOT NULL,
	input_id INTEGER NOT NULL,
	uid_seed VARCHAR NOT NULL,
	replaces_seed VARCHAR,
	digest VARCHAR NOT NULL,
	content JSON NOT NULL,
	negative BOOLEAN NOT NULL,
	obstacle VARCHAR,
	created_at DATETIME NOT NULL,
	CONSTRAINT pk_reports PRIMARY KEY (id),
	CONSTRAINT fk_reports_input_id FOREIGN KEY(input_id) REFERENCES inputs (id) ON DELETE CASCADE
);
INSERT INTO "reports" VALUES(1,1,'0244fb52b7074007970359d4b4bba19f',NULL,'fb86b731b26e391361f8012b9d24fc3f907e3bb80847d1f7b11eda38d77765b5','{"status":"done","model":"network-785cbb4172","markers":[{"x":141.7,"y":313.1,"diameter_px":47.4,"diameter_mm":33.2,"score":0.98171,"false_marks_per_image":0.0,"side":"right","outline":null},{"x":373.4,"y":201.0,"diameter_px":53.8,"diameter_mm":37.7,"score":0.965192,"false_marks_per_image":0.006289308176100629,"side":"left","outline":null}],"other_markers":[],"false_marks_per_image":0.5}',0,NULL,'2027-01-02 11:55:00.999729');
INSERT INTO "reports" VALUES(2,2,'43a8b199b7c8435a90a4efe27f43da19',NULL,'2f32bf9ea70384cd5bebbaab9c0a0fe2f2c12da7497f67e274bbff6da40944ea','{"status": "done", "model": "ct-fusion 0.1.0, sum, Brock 2b", "findings": [{"x": -50.1, "y": 12.0, "z": -130.5, "nodule_score": 0.91, "score": 0.23089793982527607, "diameter_mm": 15.0, "volume_mm3": null, "malignancy_probability": 0.25373399980799566, "type": "solid", "lobe": "RUL", "notes": ["Lung-RADS 4B (by size, for baseline screening only)", "Assumed for the risk: family history, emphysema, nodule count, spiculated"], "circle": null}], "images": [], "series": {"frame_of_reference_uid": "1.2.3.8"}}',0,NULL,'2027-01-02 11:55:01.604712');
CREATE TABLE store (
	id VARCHAR NOT NULL,
	CONSTRAINT pk_store PRIMARY KEY (id)
);
INSERT INTO "store" VALUES('35994dfa807849c38a3ce8bf93d797d4');
CREATE TABLE studies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uid VARCHAR NOT NULL,
	identity JSON NOT NULL,
	patient_search VARCHAR NOT NULL,
	accession_search VARCHAR NOT NULL,
	study_date VARCHAR NOT NULL,
	status VARCHAR(16) NOT NULL,
	suspicion DOUBLE NOT NULL,
	received_at DATETIME NOT NULL,
	CONSTRAINT uq_studies_uid UNIQUE (uid)
);
INSERT INTO "studies" VALUES(1,'1.2.4','{"patient_id": "P1", "patient_name": "Test^Patient", "birth_date": "19600229", "sex": "F", "age_years": 64, "accession_number": "A17", "study_date": "20240301", "study_time": "101500", "study_id": "S1"}','p1 test patient','a17','20240301','done',0.98171,'2027-01-02 11:54:59.857828');
INSERT INTO "studies" VALUES(2,'1.2.3','{"patient_id": "P1", "patient_name": "Test^Patient", "sex": "F"}','p1 test patient','','20270102','done',0.91,'2027-01-02 11:55:01.129532');
CREATE INDEX ix_studies_status_id ON studies (status, id);
CREATE INDEX ix_studies_study_date ON studies (study_date);
CREATE INDEX ix_studies_suspicion_id ON studies (suspicion, id);
CREATE INDEX ix_inputs_received_at ON inputs (received_at);
CREATE INDEX ix_inputs_status ON inputs (status);
CREATE INDEX ix_inputs_study_id_uid ON inputs (study_id, uid);
CREATE INDEX ix_analyses_input_id ON analyses (input_id);
CREATE INDEX ix_feedback_input_id ON feedback (input_id);
CREATE INDEX ix_instances_input_id ON instances (input_id);
CREATE UNIQUE INDEX ix_instances_uid ON instances (uid) WHERE held = 0;
CREATE INDEX ix_marker_lists_input_id ON marker_lists (input_id);
CREATE INDEX ix_reports_input_id ON reports (input_id);
CREATE INDEX ix_deliveries_status_destination ON deliveries (status, destination);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('studies',2);
INSERT INTO "sqlite_sequence" VALUES('inputs',2);
COMMIT;
